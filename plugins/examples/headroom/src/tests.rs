use berm_sdk::scale::Claims;
use berm_sdk::{Result, settings};

use super::*;

fn verdict(settings: &str) -> Result<Verdict> {
    let claims = vec![Claims { warm: 7, cold: 0 }, Claims { warm: 2, cold: 1 }, Claims::default()];
    let pool = Input { replicas: 10, claims, ..Input::default() };
    match settings::parse::<Headroom>(settings)?.decide(&pool)? {
        Answer::Verdict(verdict) => Ok(verdict),
        other => Err(format!("expected a verdict, got {other:?}").into()),
    }
}

#[test]
fn without_a_window_claims_do_not_count() -> Result<()> {
    let verdict = verdict(r#"{"spare": 5}"#)?;
    assert_eq!((verdict.target, verdict.ask_again), (15, None));
    Ok(())
}

#[test]
fn claims_in_the_window_raise_the_target_until_they_leave_it() -> Result<()> {
    let verdict = verdict(r#"{"spare": 5, "window": "2s"}"#)?;
    assert_eq!((verdict.target, verdict.ask_again), (18, Some(Duration::from_secs(1))));
    Ok(())
}
