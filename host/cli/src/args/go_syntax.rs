//! Accepts Go's flag syntax, where it differs from clap's.

use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction};

/// Turns `-flag` into `--flag`. Flags without a command, as upstream takes them, are those of `run`.
pub fn normalize(words: impl IntoIterator<Item: Into<OsString>>, berm: &clap::Command) -> Vec<OsString> {
    let is_flag = |name: &str| {
        let flags = berm.get_subcommands().flat_map(clap::Command::get_arguments);
        name == "help"
            || flags.filter_map(Arg::get_long_and_visible_aliases).flatten().any(|long| long == name)
    };
    let respell = |word: OsString| match word.to_str().and_then(|text| text.strip_prefix('-')) {
        Some(rest) if rest.split('=').next().is_some_and(is_flag) => format!("--{rest}").into(),
        _ => word,
    };
    let mut words = Vec::from_iter(words.into_iter().map(Into::into).map(respell));
    let first = words.get(1).and_then(|word| word.to_str());
    if first.is_some_and(|word| word.starts_with("--") && !["--help", "--version"].contains(&word)) {
        words.insert(1, "run".into());
    }
    words
}

/// Lets every boolean be written `--flag`, `--flag=true` or `--flag=false`.
pub fn go_boolean(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let flag = if flag.get_default_values().is_empty() { flag.default_value("false") } else { flag };
    flag.action(ArgAction::Set)
        .value_name("BOOL")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
        .num_args(0..=1)
        .default_missing_value("true")
}
