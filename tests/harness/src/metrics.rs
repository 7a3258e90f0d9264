//! Reads a scrape in the Prometheus text format.

/// One scrape of `/metrics`.
#[derive(Debug)]
pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// The sum of the samples of `name` that have all these labels, or `None` if there is none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let samples = self.text.lines().filter_map(|line| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, pairs) = series.split_once('{').unwrap_or((series, ""));
            let pairs = format!(",{pairs}");
            let has = |(key, value): &(&str, &str)| pairs.contains(&format!(",{key}={value:?}"));
            (found == name && labels.iter().all(has)).then(|| value.parse::<f64>().ok())?
        });
        samples.reduce(|sum, value| sum + value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_only_the_samples_with_the_whole_name_and_labels() {
        let text = "# TYPE calls counter\n\
            calls_total{hook=\"scale\",policy=\"a b\"} 2\n\
            calls_total{hook=\"rollback\",policy=\"a b\"} 3\n\
            calls_total{webhook=\"scale\"} 10\n\
            leader 1\n";
        let metrics = Metrics { text: text.into() };
        assert_eq!(metrics.sum("calls_total", &[("policy", "a b")]), Some(5.0));
        assert_eq!(metrics.sum("calls_total", &[("hook", "scale")]), Some(2.0));
        assert_eq!(metrics.sum("leader", &[]), Some(1.0));
        assert_eq!(metrics.sum("calls", &[]), None);
    }
}
