//! Guesses what a misspelt word was meant to be.

/// The known word that `word` most resembles, if any is close.
pub(crate) fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_ascii_lowercase();
    known
        .iter()
        .map(|known| (strsim::osa_distance(&word, &known.to_ascii_lowercase()), *known))
        .filter(|(edits, known)| *edits <= known.len().div_ceil(4))
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, known)| known)
}

/// Says that `word` is no known `noun`, and what to write instead.
pub(crate) fn unknown(noun: &str, word: &str, known: &[&str]) -> String {
    match closest(word, known) {
        Some(guess) => format!("unknown {noun} `{word}`: did you mean `{guess}`?"),
        None if known.is_empty() => format!("unknown {noun} `{word}`: none is expected here"),
        None => format!("unknown {noun} `{word}`: expected one of `{}`", known.join("`, `")),
    }
}
