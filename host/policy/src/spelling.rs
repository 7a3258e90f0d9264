//! Guesses what a misspelt word was meant to be.

/// What to write in place of `word`, to follow a complaint about it.
pub(crate) fn advice(word: &str, known: &[&str]) -> String {
    match closest(word, known) {
        Some(guess) => format!("did you mean `{guess}`?"),
        None => format!("expected one of {}", known.join(", ")),
    }
}

/// The known word that `word` most resembles, if any is close.
pub fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_ascii_lowercase();
    known
        .iter()
        .map(|known| (strsim::osa_distance(&word, &known.to_ascii_lowercase()), *known))
        .filter(|(edits, known)| *edits <= known.len().div_ceil(4))
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, known)| known)
}
