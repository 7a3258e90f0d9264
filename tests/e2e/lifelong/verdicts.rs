//! What `wait`, `refuse` and a failure of an admit policy do to a claim.

use berm_harness::prelude::*;

use super::{RETRY, calls, gate, inspect, is_queued, on_request, plan};
use crate::BERM;
use crate::kubectl::assert_exit;
use crate::policies::{enforce, rules, submit};
use crate::support::*;

fn cel(more: &str, rules: &str) -> Value {
    policy("mine", "admit", &format!("plugin: builtin:cel\n{more}\nsettings:\n  rules: [{rules}]"))
}

#[tokio::test]
async fn a_claim_that_waits_too_long_is_refused_until_it_is_retried() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, gate("brief", "maxClaims: 1, maxWait: 2s")).await?;
    warm_pool(&test, "p", 0).await?;
    serve(&test, CLAIM, claim("first", "p")).await?;
    let history = test.record(CLAIM).await?;
    test.apply(claim("late", "p")).await?;
    let refused = test.wait(CLAIM, "late", |claim| claim.is("Finished")).await?;
    assert_eq!(
        [state(&refused, "Ready"), state(&refused, "RolledBack")],
        [("False", "PodFailed"), ("True", "Admit")]
    );
    assert_mentions(refused.message("Ready"), &["Refused by the policy brief", "maxWait"]);
    assert!(history.versions("late").await?.iter().any(is_queued));
    assert_exit(inspect(&test, "explain sandboxclaim/late").await?, 0, &["Refused", RETRY]);

    test.delete(CLAIM, "first").await?;
    test.apply(template("p").with_image(OTHER_IMAGE)).await?;
    witness(&test).await?;
    assert_eq!(test.get(CLAIM, "late").await?, refused);
    test.annotate(CLAIM, "late", RETRY, "1").await?;
    assert!(!test.wait(CLAIM, "late", Value::is_ready).await?.is("Finished"));
    Ok(())
}

#[tokio::test]
async fn a_claim_that_lost_its_sandbox_gets_another_though_the_gate_has_closed() -> Result<()> {
    let test = Test::start(BERM).await?;
    let member = warm_pool(&test, "p", 1).await?.remove(0);
    serve(&test, CLAIM, claim("c", "p")).await?;
    enforce(&test, gate("closed", "maxClaims: 0, maxWait: 1s, coldStart: false")).await?;
    scale(&test, "p", 0).await?;
    full(&test, "p", 0).await?;
    test.delete(SANDBOX, member.name()).await?;
    test.wait(CLAIM, "c", |it| it.is_ready() && bound(it) == "c").await.map(drop)
}

#[tokio::test]
async fn time_in_the_queue_does_not_count_against_the_start() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, cel("", "{if: true, after: 3s, then: serve}, {if: true, then: wait, reason: not yet}"))
        .await?;
    enforce(&test, rules("slow", "{when: {operation: provision, after: 1h}, then: roll-back}")).await?;
    test.apply(template("p").with_image(BAD_IMAGE)).await?;
    test.apply(pool("p", "p", 0)).await?;
    test.apply(claim("c", "p")).await?;
    let since = |claim: Value| {
        claim.message("Progressing").split(' ').find_map(|it| it.strip_prefix("since=")?.parse::<u64>().ok())
    };
    let queued = test.wait(CLAIM, "c", is_queued).await?;
    assert_mentions(queued.message("Ready"), &["not yet"]);
    let starting = test.wait(CLAIM, "c", cannot_pull).await?;
    assert!(since(starting) >= since(queued).map(|since| since + 3000));
    Ok(())
}

#[tokio::test]
async fn a_failing_policy_holds_a_claim_or_is_passed_over() -> Result<()> {
    let test = Test::start(BERM).await?;
    for on_failure in ["hold", "pass"] {
        let yaml = format!(
            "plugin: builtin:cel\nonFailure: {on_failure}\nmatch: {{matchLabels: {{failure: {on_failure}}}}}\n\
             settings: {{rules: [{{if: \"subject.name == 'sample' || subject.labels['missing'] == 'x'\", then: refuse}}]}}"
        );
        enforce(&test, policy(on_failure, "admit", &yaml)).await?;
    }
    warm_pool(&test, "p", 1).await?;
    test.apply(claim("held", "p").with_label("failure", "hold")).await?;
    assert_mentions(
        test.wait(CLAIM, "held", is_queued).await?.message("Ready"),
        &["policy hold failed", "missing"],
    );
    serve(&test, CLAIM, claim("passed", "p").with_label("failure", "pass")).await?;
    test.delete(CONFIG_MAP, "hold").await?;
    test.wait(CLAIM, "held", Value::is_ready).await.map(drop)
}

#[tokio::test]
async fn a_shadow_and_a_plan_tell_what_a_policy_would_do() -> Result<()> {
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;
    submit(&test, cel("mode: shadow", "{if: true, then: refuse}")).await?;
    serve(&test, CLAIM, claim("served", "p")).await?;
    let line = test.berm.log().wait_for("A shadow differs on SandboxClaim").await?;
    assert_mentions(&line, &["would=\"refuse\"", "real=\"no opinion\""]);

    enforce(&test, gate("mine", "maxClaims: 1")).await?;
    test.apply(claim("queued", "p")).await?;
    test.wait(CLAIM, "queued", is_queued).await?;
    let gated = async |settings| {
        plan(&test, "admit", &format!("plugin: builtin:gate\nsettings: {settings}"), "").await
    };
    assert_exit(gated("{maxClaims: 1}").await?, 0, &["0 of"]);
    assert_exit(gated("{maxClaims: 2}").await?, 3, &["no more a wait in the queue", "/queued"]);
    assert_exit(
        gated("{maxClaims: 1, maxWait: 5m}").await?,
        3,
        &["DESTRUCTIVE: 1 × refuse", "/queued, in 4m"],
    );
    Ok(())
}

#[tokio::test]
async fn a_claim_costs_no_call_unless_a_policy_matches_and_two_writes_either_way() -> Result<()> {
    let test = Test::start(BERM).await?;
    let matching = "match: {matchLabels: {gated: 'yes'}}";
    enforce(&test, cel(matching, "{if: true, then: serve, maxClaims: 9}")).await?;
    enforce(&test, on_request(matching)).await?;
    for (claim, expected_calls) in
        [(claim("plain", "p"), 0.0), (claim("gated", "p").with_label("gated", "yes"), 1.0)]
    {
        warm_pool(&test, "p", 1).await?;
        witness(&test).await?;
        let before = writes(&test).await?.len();
        let served = serve(&test, CLAIM, claim).await?;
        let writes = writes(&test).await?.split_off(before);
        assert_eq!([&writes[0].resource, &writes[1].resource], ["sandboxes", "sandboxclaims/status"]);
        assert_eq!(served.is("InService"), expected_calls > 0.0);
        witness(&test).await?;
        let metrics = test.berm.metrics().await?;
        assert_eq!([calls(&metrics, "admit"), calls(&metrics, "lifetime")], [expected_calls; 2]);
    }
    Ok(())
}

#[tokio::test]
async fn a_claim_that_comes_before_its_template_is_not_taken_for_one_that_must_start_cold() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, gate("warm", "coldStart: false")).await?;
    test.apply(pool("p", "t", 1)).await?;
    let labelled = json!({"additionalPodMetadata": {"labels": {"sandbox.users.io/team": "a"}}});
    test.apply(claim("c", "p").with_spec(labelled)).await?;
    let blocked = test.wait(CLAIM, "c", |claim| !claim.reason("Ready").is_empty()).await?;
    assert_eq!(blocked.reason("Ready"), "TemplateNotFound");
    test.apply(template("t")).await?;
    test.wait(CLAIM, "c", Value::is_ready).await.map(drop)
}
