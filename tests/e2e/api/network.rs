//! A template's NetworkPolicy.

use super::*;
use crate::BERM;

const POLICY: &str = "t-network-policy";

#[tokio::test]
async fn the_default_policy_lets_the_router_in_and_only_public_traffic_out() -> Result<()> {
    let test = Test::start(BERM).await?;
    let member = pool_of(&test, template("t"), 1).await?.remove(0);
    let policy = test.wait(NETWORK_POLICY, POLICY, |_| true).await?;
    let template = test.wait(TEMPLATE, "t", |it| it.label(TEMPLATE_HASH) == Some(&hash("t"))).await?;
    assert_owned(&policy, &template);
    let private = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"];
    let expected = json!({
        "podSelector": {"matchLabels": {TEMPLATE_HASH: hash("t")}},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"from": [{
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "agent-sandbox-system"}},
            "podSelector": {"matchLabels": {"app": "sandbox-router"}},
        }]}],
        "egress": [{"to": [
            {"ipBlock": {"cidr": "0.0.0.0/0", "except": private}},
            {"ipBlock": {"cidr": "::/0", "except": ["fc00::/7", "fe80::/10"]}},
        ]}],
    });
    assert_eq!(policy["spec"], expected);
    assert_eq!(test.get(POD, member.name()).await?.label(TEMPLATE_HASH), Some(&*hash("t")));
    Ok(())
}

#[tokio::test]
async fn own_rules_replace_both_directions_and_unmanaged_removes_the_policy() -> Result<()> {
    let test = Test::start(BERM).await?;
    test.apply(template("t")).await?;
    test.wait(NETWORK_POLICY, POLICY, |_| true).await?;

    let egress = json!([{"ports": [{"port": 443, "protocol": "TCP"}]}]);
    test.patch(TEMPLATE, "t", json!({"spec": {"networkPolicy": {"egress": egress}}})).await?;
    let policy = test.wait(NETWORK_POLICY, POLICY, |it| it["spec"]["egress"] == egress).await?;
    assert!(policy.items("/spec/ingress").is_empty());
    assert_eq!(policy.items("/spec/policyTypes"), ["Ingress", "Egress"]);

    test.apply(template("t").with_spec(json!({"networkPolicyManagement": "Unmanaged"}))).await?;
    test.wait_gone(NETWORK_POLICY, POLICY).await
}

#[tokio::test]
async fn empty_rules_close_both_directions() -> Result<()> {
    let test = Test::start(BERM).await?;
    test.apply(template("t").with_spec(json!({"networkPolicy": {}}))).await?;
    let policy = test.wait(NETWORK_POLICY, POLICY, |_| true).await?;
    assert!(policy.items("/spec/ingress").is_empty() && policy.items("/spec/egress").is_empty());
    assert_eq!(policy.items("/spec/policyTypes"), ["Ingress", "Egress"]);
    Ok(())
}

#[tokio::test]
async fn drift_is_repaired() -> Result<()> {
    let test = Test::start(BERM).await?;
    test.apply(template("t").with_spec(json!({"networkPolicy": {"egress": [{"ports": [{"port": 443}]}]}})))
        .await?;
    let original = test.wait(NETWORK_POLICY, POLICY, |_| true).await?;
    for drift in [
        json!({"ingress": [{}]}),
        json!({"egress": [{}]}),
        json!({"policyTypes": ["Ingress"]}),
        json!({"podSelector": {"matchLabels": {"nothing": "matches"}}}),
    ] {
        test.patch(NETWORK_POLICY, POLICY, json!({"spec": drift})).await?;
        test.wait(NETWORK_POLICY, POLICY, |it| it["spec"] == original["spec"]).await?;
    }
    test.delete(NETWORK_POLICY, POLICY).await?;
    let is_remade = |it: &Value| it.uid() != original.uid() && it["spec"] == original["spec"];
    test.wait(NETWORK_POLICY, POLICY, is_remade).await.map(drop)
}

#[tokio::test]
async fn a_foreign_policy_is_left_alone_and_the_template_says_so() -> Result<()> {
    let test = Test::start(BERM).await?;
    let foreign =
        object(NETWORK_POLICY, POLICY).with_label(ADOPTABLE, "true").with_spec(json!({"podSelector": {}}));
    let foreign = test.create(foreign).await?;
    test.apply(template("t")).await?;
    assert_mentions(&event(&test, TEMPLATE, "t", "Warning", "NetworkPolicyFailed").await?, &[POLICY]);
    assert_eq!(test.get(TEMPLATE, "t").await?.json_annotation(POOL_STATUS)["cause"], "NetworkPolicyFailed");

    test.apply(template("t").with_spec(json!({"networkPolicyManagement": "Unmanaged"}))).await?;
    test.wait(TEMPLATE, "t", |it| it.annotation(POOL_STATUS).is_none()).await?;
    assert_eq!(test.get(NETWORK_POLICY, POLICY).await?, foreign);
    Ok(())
}

#[tokio::test]
async fn a_claim_stays_ready_and_is_warned_when_its_policy_goes_with_the_template() -> Result<()> {
    let test = Test::start(BERM).await?;
    pool_of(&test, template("t"), 1).await?;
    let served = serve(&test, CLAIM, claim("c", "t")).await?;
    test.delete(TEMPLATE, "t").await?;
    test.wait_gone(NETWORK_POLICY, POLICY).await?;
    event(&test, CLAIM, "c", "Warning", "NetworkPolicyLost").await?;
    assert_eq!(test.get(CLAIM, "c").await?, served);
    Ok(())
}
