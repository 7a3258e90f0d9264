//! The verdict `expire`, which is G7's one exception.

use berm_harness::prelude::*;

use super::{LIFETIME, RETRY, gate, inspect, is_asleep, is_queued, is_veto, on_request, plan};
use crate::BERM;
use crate::api::{FUTURE, claim_deadline, deadline, has_reason, pool_of};
use crate::kubectl::assert_exit;
use crate::policies::enforce;
use crate::support::*;

fn idle(settings: &str) -> String {
    format!("plugin: builtin:idle\nsettings: {{{settings}}}")
}

fn doomed(manifest: Value) -> Value {
    manifest.with_annotation("then", "expire")
}

#[tokio::test]
async fn it_ends_a_claim_as_its_deadline_would_and_a_retry_passes_admission_again() -> Result<()> {
    let mut test = Test::start(BERM).await?;
    enforce(&test, gate("one", "maxClaims: 1")).await?;
    enforce(&test, on_request("")).await?;
    test.apply(template("t").with_volume("data").with_annotation(LIFETIME, "expire")).await?;
    test.apply(pool("p", "t", 0)).await?;
    serve(&test, CLAIM, claim("c", "p").with(claim_deadline(FUTURE, "Retain"))).await?;
    test.apply(claim("next", "p").with(claim_deadline(FUTURE, "Delete"))).await?;
    test.wait(CLAIM, "next", is_queued).await?;

    test.annotate(CLAIM, "c", "then", "expire").await?;
    test.wait_gone(VOLUME, "data-c").await?;
    assert_mentions(
        test.wait(CLAIM, "c", has_reason("ClaimExpired")).await?.message("Ready"),
        &["policy on-request"],
    );
    assert_exit(inspect(&test, "explain sandboxclaim/c").await?, 0, &["EndedByPolicy", RETRY]);
    test.wait(CLAIM, "next", Value::is_ready).await?;
    test.annotate(CLAIM, "c", "then", "keep").await?;
    test.patch(CLAIM, "c", claim_deadline(&in_seconds(9000), "Retain")).await?;
    assert_quiet_across_a_restart(&mut test).await?;
    assert_eq!(test.get(CLAIM, "c").await?.reason("Ready"), "ClaimExpired");

    test.annotate(CLAIM, "c", RETRY, "1").await?;
    test.wait(CLAIM, "c", is_queued).await?;
    test.annotate(CLAIM, "next", "then", "expire").await?;
    test.wait_gone(CLAIM, "next").await?;
    assert!(test.wait(CLAIM, "c", Value::is_ready).await?.is("InService"));
    Ok(())
}

#[tokio::test]
async fn an_age_counts_from_the_hand_out_whatever_the_sandbox_does() -> Result<()> {
    let test = Test::start(BERM).await?;
    let member = pool_of(&test, template("p").with_annotation(LIFETIME, "expire"), 1).await?.remove(0);
    let pool = member.controller().text("/name");
    enforce(&test, policy("brief", "lifetime", &idle("maxAge: 5s"))).await?;
    enforce(&test, gate("one", "maxClaims: 1")).await?;
    serve(&test, CLAIM, claim("first", pool)).await?;
    test.apply(claim("second", pool)).await?;
    test.patch(SANDBOX, member.name(), mode("Suspended")).await?;

    let seconds = |claim: &Value| {
        Ok::<_, anyhow::Error>(
            claim.condition("InService").text("/lastTransitionTime").parse::<jiff::Timestamp>()?.as_second(),
        )
    };
    let began = seconds(&test.wait(CLAIM, "second", |it| it.is("InService")).await?)?;
    let ended = seconds(&test.wait(CLAIM, "second", has_reason("ClaimExpired")).await?)?;
    assert!(ended - began >= 5, "its time in the queue counted");
    assert_eq!(test.get(CLAIM, "first").await?.reason("Ready"), "ClaimExpired");
    Ok(())
}

#[tokio::test]
async fn a_direct_sandbox_allows_it_itself_and_a_budget_stops_it() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, on_request("budget: {disruptions: 2, per: 1h}")).await?;
    let allowing = |name, what| sandbox(name).with_annotation(LIFETIME, what);
    serve(&test, SANDBOX, doomed(allowing("spared", "suspend"))).await?;
    assert_mentions(
        test.wait_event(SANDBOX, "spared", is_veto).await?.text("/message"),
        &["but not `expire`"],
    );
    test.apply(allowing("asleep", "expire").with_annotation("then", "suspend")).await?;
    test.wait(SANDBOX, "asleep", is_asleep).await?;

    test.apply(doomed(allowing("kept", "expire"))).await?;
    test.wait(SANDBOX, "kept", has_reason("SandboxExpired")).await?;
    test.wait_gone(POD, "kept").await?;
    serve(&test, SANDBOX, allowing("deleted", "expire").with(deadline(FUTURE, "Delete"))).await?;
    test.annotate(SANDBOX, "deleted", "then", "expire").await?;
    test.wait_gone(SANDBOX, "deleted").await?;
    test.wait(CONFIG_MAP, "on-request", |it| it.annotation("berm.dev/state") == Some("Paused")).await?;

    test.annotate(SANDBOX, "kept", RETRY, "1").await?;
    test.wait(SANDBOX, "kept", Value::is_ready).await?;
    test.berm.metrics_once(|it| it.sum("berm_policy_vetoes_total", &[("guard", "budget")]).is_some()).await?;
    witness(&test).await?;
    for name in ["kept", "spared"] {
        assert!(test.get(SANDBOX, name).await?.is_ready(), "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn a_plan_foresees_it_and_the_templates_veto() -> Result<()> {
    let test = Test::start(BERM).await?;
    serve(&test, SANDBOX, sandbox("allowed").with_annotation(LIFETIME, "expire")).await?;
    serve(&test, SANDBOX, sandbox("forbidden")).await?;
    assert_exit(plan(&test, "lifetime", &idle("maxAge: 1h"), "").await?, 0, &["0 of 2"]);
    let foreseen =
        ["DESTRUCTIVE: 1 × expire, handed out (awake)", "/allowed, in 59m", "1 × veto by the template"];
    assert_exit(plan(&test, "lifetime", &idle("maxAge: 1h"), "--horizon 2h").await?, 3, &foreseen);
    Ok(())
}
