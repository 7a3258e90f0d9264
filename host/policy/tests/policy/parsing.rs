//! `policy.yaml` as people really write it.

use berm_core::hook::Hook;
use berm_policy::{FoundPolicy, LoadError, NamedPlugin, Revision};

use crate::support::assert_mentions;

const CLEAN: &str = "\
plugin: builtin:fixed
priority: 10
match:
  namespaces: [a, b]
  matchLabels: {tier: '1.10', beta: 'no', zone: '007'}
settings: {maxBatch: 2, other: x}
";

fn parse(yaml: &str) -> Result<Revision, LoadError> {
    Revision::parse(Hook::Scale, yaml, |name| name.strip_suffix(".wasm").map(|_| &b"code"[..]))
}

#[test]
fn spelling_does_not_change_the_revision() {
    let clean = parse(CLEAN).unwrap();
    let unquoted = CLEAN.replace('\'', "");
    for variant in [
        format!("\u{feff}# Größe\n{unquoted}"),
        unquoted.replace('\n', "\r\n"),
        format!("---\n{}", CLEAN.replace('\n', " # why\n")),
        format!("{}{CLEAN}", "# a long preamble\n".repeat(200)),
        format!("{CLEAN}---\r\n# {CLEAN:?}\n"),
        format!("{CLEAN}...\n"),
        CLEAN.replace('\n', " \t\n"),
        CLEAN.replace("other: x", "<<: {other: x}"),
        CLEAN.replace("priority: 10", "priority: \"10\""),
        CLEAN.replace("[a, b]", "[b, a, b]"),
        CLEAN.replace("{maxBatch: 2, other: x}", "\n  other: x\n  maxBatch: 2"),
        CLEAN.replace("match:", "mode:\nonFailure:\nmatch:\n  matchExpressions:"),
        format!("mode: enforce\nonFailure: hold\n{CLEAN}"),
    ] {
        assert_eq!(parse(&variant).as_ref(), Ok(&clean), "{variant}");
    }
    assert_eq!(
        parse("plugin: builtin:fixed\nmatch:\nsettings:\n"),
        parse("plugin: builtin:fixed\nsettings: {}")
    );
    assert_eq!(parse("plugin: one.wasm").unwrap(), parse("plugin: renamed.wasm").unwrap());
}

#[test]
fn everything_that_decides_changes_the_revision() {
    let with_code = |hook, code: &'static [u8]| Revision::parse(hook, "plugin: p", |_| Some(code)).unwrap();
    let mut revisions =
        vec![with_code(Hook::Scale, b"a"), with_code(Hook::Scale, b"b"), with_code(Hook::Rollback, b"a")];
    let edits = [
        ("", ""),
        ("builtin:fixed", "own.wasm"),
        ("priority: 10", "priority: 11"),
        ("priority", "onFailure: pass\npriority"),
        ("[a, b]", "[a]"),
        ("1.10", "1.1"),
        ("matchLabels", "matchExpressions: [{key: k, operator: Exists}]\n  matchLabels"),
        ("matchLabels", "matchExpressions: [{key: k, operator: DoesNotExist}]\n  matchLabels"),
        ("maxBatch: 2", "maxBatch: 3"),
    ];
    revisions.extend(edits.map(|(from, to)| parse(&CLEAN.replace(from, to)).unwrap()));

    let ids: std::collections::HashSet<_> = revisions.iter().map(Revision::id).collect();
    assert_eq!(ids.len(), revisions.len());
}

#[test]
fn ids_stay_the_same_across_releases() {
    assert_eq!(parse(CLEAN).unwrap().id(), "f943e3aeaf3e");
}

#[test]
fn mistakes_name_their_line_and_key() {
    let expression = |text| format!("match:\n  matchExpressions:\n  - {text}");
    for (yaml, expected) in [
        ("priorty: 1".into(), "line 2: priorty: unknown key; did you mean `priority`?"),
        ("rank: 1".into(), "line 2: rank: unknown key; expected one of plugin, "),
        ("priority: high".into(), "line 2: priority: expected a whole number"),
        ("priority: 1.5".into(), "line 2: priority: expected a whole number"),
        ("priority: 99999999999".into(), "line 2: priority: expected a whole number"),
        ("priority: 1\npriority: 2".into(), "line 3: duplicate mapping key `priority`"),
        ("settings:\n  a: 1\n  a: 2".into(), "line 4: duplicate mapping key `a`"),
        ("settings: [a]".into(), "line 2: settings: expected keys and values"),
        ("settings: {a: .inf}".into(), "line 2: "),
        ("settings:\n\ta: 1".into(), "line 3: "),
        ("---\nplugin: builtin:fixed".into(), "multiple"),
        ("imagePullSecret: a".into(), "line 2: imagePullSecret: only an oci:// plugin is pulled"),
        ("mode: audit".into(), "line 2: mode: expected `enforce` or `shadow`, not `audit`"),
        ("onFailure: ignore".into(), "line 2: onFailure: expected `hold` or `pass`, not `ignore`"),
        ("match:\n  namespace: [a]".into(), "line 3: match.namespace: unknown key"),
        ("match:\n  namespaces: []".into(), "line 3: match.namespaces: an empty list could mean all or none"),
        ("match:\n  namespaces:\n  # - a".into(), "match.namespaces: an empty list could mean all or none"),
        ("match:\n  namespaces: a".into(), "line 3: match.namespaces: expected a list"),
        ("match:\n  namespaces:\n  - a\n  - team-*".into(), "line 5: match.namespaces[1]: `team-*` is not a"),
        ("match:\n  matchLabels:\n    tier:".into(), "line 4: match.matchLabels.tier: has no value"),
        ("match:\n  matchLabels: {a b: c}".into(), "line 3: match.matchLabels.a b: `a b` is not a label key"),
        ("match:\n  matchLabels: {a: b c}".into(), "line 3: match.matchLabels.a: `b c` is not a label value"),
        (expression("{operator: Exists}"), "line 4: match.matchExpressions[0]: `key` is missing"),
        (
            expression("{key: a, operator: In}"),
            "line 4: match.matchExpressions[0].operator: In needs `values`",
        ),
        (expression("{key: a, operator: Exists, values: [b]}"), "Exists takes no `values`"),
        (
            expression("{key: a, operator: in, values: [b]}"),
            "expected In, NotIn, Exists or DoesNotExist, not `in`",
        ),
    ] {
        let yaml: String = yaml;
        assert_mentions(parse(&format!("plugin: builtin:fixed\n{yaml}")).unwrap_err(), expected);
    }
}

#[test]
fn a_plugin_that_cannot_be_had_is_explained() {
    for (yaml, expected) in [
        ("", "policy.yaml: `plugin` is missing"),
        ("# nothing\n", "policy.yaml: `plugin` is missing"),
        ("- plugin: builtin:fixed", "policy.yaml: expected keys and values"),
        ("plugin: builtin:demands", "line 1: plugin: there is no builtin:demands"),
        ("plugin: builtin:fixd", "there is no builtin:fixd; the scale hook has builtin:fixed"),
        ("plugin: builtin:rules", "builtin:rules is for the rollback hook, not scale"),
        ("plugin: oci://example.com/p@sha256:00", "invalid reference format"),
        ("plugin: oci://example.com/p:1", "it must end in @sha256:DIGEST"),
        ("plugin: fixed", "for the built-in, write `builtin:fixed`"),
        ("plugin: absent", "line 1: plugin: binaryData has no key `absent`"),
    ] {
        assert_mentions(parse(yaml).unwrap_err(), expected);
    }
}

#[test]
fn size_nesting_and_aliases_are_limited() {
    let settings = |text: String| parse(&format!("plugin: builtin:fixed\nsettings:\n{text}"));
    assert_eq!(
        settings("  a: &x [1]\n  b: *x".into()).unwrap(),
        settings("  a: [1]\n  b: [1]".into()).unwrap()
    );

    assert_mentions(settings(format!("  a: {}", "x".repeat(200_000))).unwrap_err(), "limit of 128 KiB");
    let nested = format!("  a: {}{}", "[".repeat(100), "]".repeat(100));
    assert_mentions(settings(nested).unwrap_err(), "limit of 32 levels");

    let repeat = |level: u32, times| {
        format!("  a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(times))
    };
    let laughs: String = (1..10).map(|level| repeat(level, 9)).collect();
    assert_mentions(settings(format!("  a0: &a0 ha\n{laughs}")).unwrap_err(), "limit of 20000");
    let long_laughs = format!("  a0: &a0 {}\n{}", "x".repeat(100_000), repeat(1, 50));
    assert_mentions(settings(long_laughs).unwrap_err(), "limit of 256 KiB");
}

#[test]
fn only_a_hook_that_can_disrupt_a_sandbox_takes_a_budget() {
    let parse =
        |hook| Revision::parse(hook, "plugin: builtin:cel\nbudget: {disruptions: 5, per: 10m}", |_| None);
    let refusal = |hook| parse(hook).err().unwrap().to_string();
    assert_mentions(refusal(Hook::Scale), "line 2: budget: a scale policy never touches a sandbox");
    assert_mentions(refusal(Hook::Admit), "line 2: budget: an admit policy is asked only about claims");
    parse(Hook::Lifetime).unwrap();
}

#[test]
fn rules_in_cel_imply_their_hook() {
    for (rules, hook) in [
        ("[]", Hook::Rollback),
        ("[{then: wait}]", Hook::Rollback),
        ("[{then: wait}, {then: serve}]", Hook::Admit),
        ("[{then: kep}, {then: suspend}]", Hook::Lifetime),
        ("[{then: accept}, {then: refuse}]", Hook::Snapshot),
        ("{target: 3}", Hook::Scale),
    ] {
        let yaml = format!("plugin: builtin:cel\nsettings: {{rules: {rules}}}");
        let found = FoundPolicy::all_in("policy.yaml", &yaml).remove(0).unwrap();
        assert_eq!(found.plugin().unwrap(), NamedPlugin::Builtin(hook), "{rules}");
    }
}
