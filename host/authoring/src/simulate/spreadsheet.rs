//! Claim times from CSV, as spreadsheets save it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use csv::{Reader, ReaderBuilder, StringRecord, Trim};

use super::cell::{Cell, DateOrder, Form};

const USUAL_HEADINGS: [&str; 6] = ["time", "timestamp", "seconds", "at", "created", "creationtimestamp"];
/// How many lines are searched for the heading.
const MAX_TITLE_LINES: usize = 20;

/// Each row's time, in the order of the rows. A date counts from 1970, and a time of day from midnight.
pub fn times(text: &str, column: Option<&str>, order: Option<DateOrder>) -> Result<Vec<Duration>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let Some(Line { number, start, delimiter, .. }) = first_row(&text, column) else { return Ok(Vec::new()) };
    let table = &text[start..];

    let (mut layout, mut times) = (None, Times::new(order));
    let mut lines = LineCounter { text: table, byte: 0, line: number };
    for row in reader(table, delimiter).into_records() {
        let row = row?;
        let line = lines.line_of(&row);
        if filled(&row) == 0 || row[0].starts_with("sep=") {
            continue;
        }
        let mut read = || {
            let (index, width) = match layout {
                Some(known) => known,
                None if is_heading(&row) => return choose(&row, column).map(|found| layout = Some(found)),
                None => *layout.insert(choose(&row, column)?),
            };
            let hint = if delimiter == b',' { "; if that is a decimal comma, write a point" } else { "" };
            ensure!(filled(&row) <= width, "it has more columns than the first row{hint}");
            times.push(row.get(index).unwrap_or_default(), delimiter, line)
        };
        read().with_context(|| format!("line {line}"))?;
    }
    times.finish()
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'))
        .trim(Trim::All)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// A line that may be a title, the heading or the first claim.
struct Line {
    number: usize,
    /// Its offset in the file.
    start: usize,
    delimiter: u8,
    cells: StringRecord,
}

/// The heading, or without one the first line that has anything. What lies above it is a title.
fn first_row(text: &str, column: Option<&str>) -> Option<Line> {
    let delimiter_in = |line: &str| [b'\t', b';'].into_iter().find(|sign| line.as_bytes().contains(sign));
    let (mut lines, mut end, mut declared) = (Vec::new(), 0, None);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let start = end;
        end += line.len();
        if line.starts_with("sep=") {
            declared = delimiter_in(line).or(Some(b','));
            continue;
        }
        let delimiter = declared.or(delimiter_in(line)).unwrap_or(b',');
        let Some(Ok(cells)) = reader(line, delimiter).into_records().next() else { continue };
        let time = choose(&cells, column).ok().and_then(|(index, _)| cells.get(index));
        let is_claim = time.is_some_and(is_time);
        lines.extend((filled(&cells) > 0).then_some(Line { number, start, delimiter, cells }));
        if is_claim || lines.len() > MAX_TITLE_LINES {
            break;
        }
    }
    let is_known =
        |cell: &str| column.into_iter().chain(USUAL_HEADINGS).any(|it| it.eq_ignore_ascii_case(cell));
    let by_name = lines.iter().position(|line| is_heading(&line.cells) && line.cells.iter().any(is_known));
    let is_above_a_time = |pair: &[Line]| is_heading(&pair[0].cells) && pair[1].cells.iter().any(is_time);
    let index = by_name.or(lines.windows(2).position(is_above_a_time)).unwrap_or(0);
    lines.into_iter().nth(index)
}

/// The times so far, under each order of day, month and year that fits them all.
struct Times {
    form: Option<Form>,
    candidates: Vec<(DateOrder, Vec<Duration>)>,
    /// The first cell on which the candidates differed, with its line.
    doubt: Option<(usize, String)>,
}

impl Times {
    fn new(given: Option<DateOrder>) -> Times {
        let orders = DateOrder::ALL.into_iter().filter(|order| given.is_none_or(|given| given == *order));
        Times { form: None, candidates: orders.map(|order| (order, Vec::new())).collect(), doubt: None }
    }

    fn push(&mut self, text: &str, delimiter: u8, line: usize) -> Result<()> {
        let cell = Cell::read(text, delimiter)?;
        ensure!(
            *self.form.get_or_insert(cell.form) == cell.form,
            "its time is not written like those before it"
        );
        ensure!(
            self.candidates.iter().any(|(order, _)| cell.time(*order).is_some()),
            "{text:?} is no date with {} first, which the rows above it or --date-order call for",
            self.names(|order| order.names().1)
        );
        self.candidates.retain_mut(|(order, times)| cell.time(*order).map(|time| times.push(time)).is_some());

        let times = &self.candidates[0].1;
        let is_past_midnight =
            matches!(times[..], [.., last, time] if last > time + Duration::from_hours(12));
        ensure!(
            !(cell.form == Form::TimeOfDay && is_past_midnight),
            "its time of day is long before the last; if that is the next day, add the dates"
        );
        if self.candidates.iter().any(|(_, others)| others.last() != times.last()) {
            self.doubt.get_or_insert_with(|| (line, text.into()));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Duration>> {
        if let Some((line, text)) = &self.doubt
            && self.candidates.windows(2).any(|pair| pair[0].1 != pair[1].1)
        {
            let (firsts, values) = (self.names(|order| order.names().1), self.names(|order| order.names().0));
            bail!("line {line}: {text:?} may have {firsts} first; say which with --date-order {values}");
        }
        let (_, times) = self.candidates.swap_remove(0);
        ensure!(
            self.form != Some(Form::Seconds) || !could_be_days(&times),
            "its numbers could be seconds, or a spreadsheet's days since 1900; format them as dates, or count from 0"
        );
        Ok(times)
    }

    fn names(&self, name: fn(DateOrder) -> &'static str) -> String {
        Vec::from_iter(self.candidates.iter().map(|(order, _)| name(*order))).join(" or ")
    }
}

/// Whether the numbers are plausible as spreadsheet serial dates: in this century, and within one month.
fn could_be_days(times: &[Duration]) -> bool {
    let numbers = || times.iter().map(Duration::as_secs);
    let span = numbers().min().zip(numbers().max());
    span.is_some_and(|(first, last)| (36_526..73_051).contains(&first) && last - first <= 31)
}

/// Counts lines, since the CSV reader's own count leaves out the blank lines and comments before a row.
struct LineCounter<'a> {
    text: &'a str,
    byte: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn line_of(&mut self, row: &StringRecord) -> usize {
        let byte = row.position().map_or(self.byte, |position| position.byte() as usize);
        self.line += self.text[self.byte..byte].matches('\n').count();
        self.byte = byte;
        self.line
            + self.text[byte..].lines().take_while(|line| line.is_empty() || line.starts_with('#')).count()
    }
}

fn is_heading(row: &StringRecord) -> bool {
    let is_numeric = |first: char| first.is_ascii_digit() || "-+.".contains(first);
    !row.iter().any(|cell| cell.starts_with(is_numeric) || is_time(cell))
}

fn is_time(cell: &str) -> bool {
    Cell::read(cell, b';').is_ok()
}

/// The number of cells, without the empty ones that a spreadsheet adds at the end.
fn filled(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.is_empty()).count()
}

/// The index of the column with the times, and the most cells that a row may have.
fn choose(first: &StringRecord, column: Option<&str>) -> Result<(usize, usize)> {
    let named = |name: &str| first.iter().position(|heading| heading.eq_ignore_ascii_case(name));
    let index = match column {
        Some(name) => {
            let numbered = name.parse::<usize>().ok().filter(|number| (1..=first.len()).contains(number));
            numbered
                .map(|number| number - 1)
                .or(named(name))
                .with_context(|| format!("there is no column {name:?}"))?
        }
        None if filled(first) == 1 => 0,
        None => USUAL_HEADINGS
            .into_iter()
            .find_map(named)
            .context("it has several columns, so name one with --column")?,
    };
    // Extra cells are allowed, unless the time is the last column, where one could be its decimal part.
    Ok((index, if index + 1 == filled(first) { index + 1 } else { usize::MAX }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gaps(text: &str) -> Result<Vec<u128>, String> {
        gaps_in(text, None)
    }

    fn gaps_in(text: &str, order: Option<DateOrder>) -> Result<Vec<u128>, String> {
        let times = times(text, None, order).map_err(|error| format!("{error:#}"))?;
        Ok(times.iter().map(|time| (*time - times[0]).as_millis()).collect())
    }

    #[test]
    fn what_spreadsheets_save_reads_like_a_clean_file() {
        for text in [
            "0\n1.5\n61\n",
            "\u{feff}\"Time (s)\",,\r\n\"0\",,\r\n 1.5 ,,\r\n\r\n6.1E+01,,\r\n,,\r\n",
            "sep=;\rName;Time\ra;0\rb;1,500\rc;61",
            "# exported\nseconds\n0\n\"1,5\"\n61\n",
            "timestamp\tuser\n2026-01-31 23:59:00\ta\n2026-01-31 23:59:01.5\tb\n2026-02-01 00:00:01\n",
            "name,creationTimestamp\na,2026-01-31T10:00:00Z\nb,2026-01-31T11:00:01.5+01:00\nc,2026-01-31T10:01:01Z",
            "2026/1/31 9:59\n2026/01/31 09:59:01.5\n2026/1/31 10:00:01",
            "9:59:00\n9:59:01.5\n10:00:01",
            "11:59 AM\n11:59:01.5 a.m.\n12:00:01\u{202f}PM",
        ] {
            assert_eq!(gaps(text), Ok(vec![0, 1500, 61_000]), "{text:?}");
        }
    }

    #[test]
    fn a_date_is_read_where_any_row_settles_its_order() {
        for text in [
            "25/03/2026 09:00:00\n26/03/2026 09:01:00",
            "3/25/2026 11:59:00 PM\n3/27/2026 12:00:00 AM",
            "time;user\n25.03.2026 09:00;a\n26.03.2026 09:01;b",
            "12-03-2026 9:00\n13-03-2026 9:01",
            "3/12/26 9:00\n3/13/26 9:01",
            "\"3/25/2026, 9:00:00 AM\"\n\"3/26/2026, 9:01:00 AM\"",
            "\"June 1, 2026 9:00 AM\"\n\"Jun 2, 2026 9:01 AM\"",
            "1-Mar-2026 09:00 UTC\n2-Mar-2026 09:01 UTC",
            "2026.03.01 9:00\n2026-03-02 9:01",
        ] {
            assert_eq!(gaps(text), Ok(vec![0, 86_460_000]), "{text:?}");
        }
    }

    #[test]
    fn the_flag_settles_what_the_file_does_not() {
        let (text, day) = ("1/2/2026 9:30\n2/2/2026 9:30", 86_400_000);
        assert!(gaps(text).unwrap_err().ends_with("--date-order dmy or mdy"));
        assert_eq!(gaps_in(text, Some(DateOrder::Dmy)), Ok(vec![0, day]));
        assert_eq!(gaps_in(text, Some(DateOrder::Mdy)), Ok(vec![0, 31 * day]));
        let error = gaps_in("25/03/2026 9:30", Some(DateOrder::Mdy)).unwrap_err();
        assert!(error.starts_with("line 1: \"25/03/2026 9:30\" is no date with the month first"), "{error}");
    }

    #[test]
    fn a_title_above_the_heading_is_skipped() {
        for text in [
            "Claims in March\n\nuser;time\na;0\nb;1,5",
            "Claims; all pools,\nExported,2026-03-25 10:00\n,\nuser,time\na,0\nb,1.5",
            "2026 report\nWhen\n0\n1.5",
            "sep=;\nClaims, by time\nWhen\n0\n1,500",
        ] {
            assert_eq!(gaps(text), Ok(vec![0, 1500]), "{text:?}");
        }
    }

    #[test]
    fn what_is_wrong_or_ambiguous_is_named_with_its_line() {
        for (text, expected) in [
            ("time\r\n1\r\n\r\n# note\r\nsoon\r\n", "line 5: \"soon\" is not a time"),
            ("time\n1,5\n", "line 2: it has more columns than the first row; if that is a decimal comma"),
            ("time\n\"1,500\"\n", "line 2: the comma"),
            ("time\n1/2/2026 9:30\n", "line 2: \"1/2/2026 9:30\" may have the day or the month first"),
            ("25/03/26 9:30\n", "line 1: \"25/03/26 9:30\" may have the day or the year first"),
            ("25/03/2026 9:30\n03/26/2026 9:30\n", "line 2: \"03/26/2026 9:30\" is no date with the day"),
            ("31/02/2026 9:30\n", "line 1: \"31/02/2026 9:30\" has no valid date"),
            ("Claims\n\nuser,when\na,1\n", "line 3: it has several columns"),
            ("Claims\ntime\nsoon\n1\n", "line 3: \"soon\" is not a time"),
            ("1\ntime\n2\n", "line 2: \"time\" is not a time"),
            ("1\n09:30:00\n", "line 2: its time is not written like"),
            ("23:59:00\n00:01:00\n", "line 2: its time of day"),
            ("1\n-1\n", "line 2: \"-1\" is not a number of seconds"),
            ("time\n1767225600000\n", "line 2: \"1767225600000\" is too large for seconds"),
            ("46053.39\n46054.12\n", "its numbers could be seconds, or a spreadsheet's days"),
            ("user,when\n", "line 1: it has several columns"),
            ("user,time\na,\n", "line 2: its time is missing"),
        ] {
            let error = gaps(text).unwrap_err();
            assert!(error.starts_with(expected), "{text:?}: {error}");
        }
    }
}
