//! A bad plugin is rejected before it can answer anything, with its cause named.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use berm_core::hook::Hook;
use berm_policy::{Compiler, Host, Limits, LoadError, Trial};

use crate::guest::{Guest, provoking, store};
use crate::support::{HEADROOM, Tenant, assert_mentions, error, start, target, unhurried};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn component(text: &str) -> Vec<u8> {
    wat::parse_str(format!("(component {text})")).unwrap()
}

#[tokio::test]
async fn a_gzipped_plugin_runs() {
    let tenant = Tenant::new().await;
    tenant.install("zipped", &tenant.scale_revision("", &gzip(&Guest::targeting(7).build()))).await;
    assert_eq!(target(&tenant.ask(tenant.pool_of(3)).await), 7);
}

#[tokio::test]
async fn what_is_not_a_plugin_is_named() {
    let tenant = Tenant::new().await;
    let whole = Guest::default().build();
    let zipped = gzip(&whole);
    for (plugin, cause) in [
        (vec![], "the plugin is empty"),
        (b"version https://git-lfs".to_vec(), "neither WebAssembly nor gzipped"),
        (Guest::default().module(), "a core WebAssembly module, not a component"),
        (whole[..whole.len() / 2].to_vec(), "the plugin is truncated"),
        (HEADROOM[..HEADROOM.len() / 2].to_vec(), "the plugin is truncated"),
        (zipped[..zipped.len() / 2].to_vec(), "the plugin is truncated"),
        (component(""), "exports berm:policy/scale@1.0.0, but this one exports nothing"),
        (
            component(r#"(import "wasi:cli/exit@0.2.0" (instance (export "exit" (func))))"#),
            "imports wasi:cli/exit@0.2.0, but plugins get no WASI",
        ),
        (component(r#"(import "now" (func))"#), "imports now, but Berm provides only"),
        (
            component(r#"(instance $i) (export "berm:policy/scale@2.0.0" (instance $i))"#),
            "but this one exports berm:policy/scale@2.0.0",
        ),
        (component(r#"(instance $i) (export "berm:policy/scale@1.0.0" (instance $i))"#), "is incomplete"),
        (
            component("(core module $m (memory 2000)) (core instance (instantiate $m))"),
            "does not fit the limits",
        ),
    ] {
        let rejection = tenant.rejection(&plugin).await;
        assert!(matches!(rejection, LoadError::Invalid(_)), "{rejection:?}");
        assert_mentions(rejection, cause);
    }
}

#[tokio::test]
async fn a_plugin_for_another_hook_is_rejected() {
    let tenant = Tenant::new().await;
    let revision = tenant.revision(Hook::Rollback, "plugin: plugin.wasm", &Guest::default().build());
    assert_eq!(
        tenant.load("misfiled", &revision).await.err().unwrap().to_string(),
        "a rollback policy needs a plugin that exports berm:policy/rollback@1.0.0, \
         but this one exports berm:policy/scale@1.0.0"
    );
    let plugin = Guest { hook: Some(Hook::Lifetime), ..Guest::default() }.build();
    let revision = tenant.revision(Hook::Admit, "plugin: plugin.wasm", &plugin);
    assert_eq!(
        tenant.load("misfiled", &revision).await.err().unwrap().to_string(),
        "an admit policy needs a plugin that exports berm:policy/admit@1.1.0, \
         but this one exports berm:policy/lifetime@1.1.0"
    );
}

#[tokio::test]
async fn a_hook_without_a_default_has_its_trial_on_the_sample_and_on_recent_inputs() {
    let tenant = Tenant::new().await;
    for hook in [Hook::Admit, Hook::Lifetime] {
        let revision = |guest| {
            tenant.revision(hook, "plugin: plugin.wasm", &Guest { hook: Some(hook), ..guest }.build())
        };
        let rejection = tenant.load("broken", &revision(Guest::deciding("unreachable"))).await.err().unwrap();
        assert_mentions(rejection, "on a sample input");

        let fussy = revision(Guest::when_provoked("unreachable"));
        tenant.load("fussy", &fussy).await.unwrap();
        tenant.ask(provoking(tenant.question(hook.sample()))).await;
        assert_mentions(tenant.load("fussy", &fussy).await.err().unwrap(), "on a recent input");
    }
}

#[tokio::test]
async fn a_plugin_built_from_edited_types_is_rejected() {
    let plugin = Guest::default().build_for(|wit| wit.replace("cold: u32,", "cold: u32, tepid: u32,"));
    assert_mentions(Tenant::new().await.rejection(&plugin).await, "broke the plugin interface");
}

#[tokio::test]
async fn decompression_and_the_compilers_memory_are_capped() {
    let limits = Limits { component_size: 1 << 20, compile_memory: 32 << 20, ..unhurried() };
    let tenant = Tenant::on(start(limits).await);

    // Gzip members add up, so this is a gibibyte.
    let bomb = gzip(&vec![0; 1 << 20]).repeat(1024);
    assert_mentions(tenant.rejection(&bomb).await, "larger than the limit of 1 MiB once decompressed");

    let functions: String = (0..30_000).map(|number| format!(r#"(func (export "{number}"))"#)).collect();
    let rejection = tenant.rejection(&component(&format!("(core module {functions})"))).await;
    assert_eq!(
        rejection,
        LoadError::Unfit("compiling the plugin took more memory than the limit of 32 MiB".into())
    );
}

#[tokio::test]
async fn the_compiler_gets_only_what_the_container_has_free_at_the_time() {
    let root = tempfile::tempdir().unwrap();
    let write = |file: &str, text: String| {
        let path = root.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    let use_bytes = |bytes: usize| write("sys/fs/cgroup/memory.current", bytes.to_string());
    write("proc/self/cgroup", "0::/".into());
    write("sys/fs/cgroup/memory.max", (512 << 20).to_string());
    use_bytes(0);
    let compiler = Compiler::child_of_current_exe_with(crate::child::ARGUMENTS).unwrap();
    let tenant = Tenant::on(Host::start(unhurried(), compiler.with_system_root(root.path())).await.unwrap());

    let cause =
        "compiling the plugin took more memory than Berm's container has free; raise its memory limit";
    for free in [0, 1 << 20] {
        use_bytes((512 << 20) - free);
        assert_eq!(tenant.rejection(HEADROOM).await, LoadError::Unavailable(cause.into()));
    }
    use_bytes(0);
    tenant.load("fits", &tenant.scale_revision("settings: {spare: 1}", HEADROOM)).await.map(drop).unwrap();
}

#[tokio::test]
async fn compilation_has_a_deadline() {
    let tenant = Tenant::on(start(Limits { compile_time: Duration::from_millis(1), ..unhurried() }).await);
    let rejection = tenant.rejection(HEADROOM).await;
    assert_eq!(rejection, LoadError::Unfit("compiling the plugin took longer than the limit of 1ms".into()));
}

#[tokio::test]
async fn compiled_code_is_shared_and_freed_with_its_last_user() {
    let tenant = Tenant::new().await;
    let code = Guest::targeting(41).build();
    let (first, second) =
        (tenant.scale_revision("", &code), tenant.scale_revision("settings: {a: 1}", &code));
    tenant.install("shared", &first).await;

    let plugin = Arc::downgrade(&tenant.host.compile(second.code()).await.unwrap());
    assert!(plugin.upgrade().is_some(), "it should be the one that the installed revision holds");

    // Another test's call may still hold the table that this policy was in.
    tenant.host.remove(&tenant.name("shared"));
    tokio::time::timeout(Duration::from_secs(120), async {
        while plugin.upgrade().is_some() {
            tokio::task::yield_now().await;
        }
    })
    .await
    .expect("it should be freed");
}

#[tokio::test]
async fn a_plugin_that_fails_on_the_sample_is_rejected() {
    let rejection = Tenant::new().await.rejection(&Guest::deciding("unreachable").build()).await;
    assert!(matches!(rejection, LoadError::Invalid(_)));
    assert_mentions(rejection, "on a sample input, the plugin trapped");
}

#[tokio::test]
async fn a_trial_that_meets_the_deadline_blames_the_machine_too() {
    let tenant = Tenant::on(start(Limits { fuel: u64::MAX, ..Limits::default() }).await);
    assert_eq!(
        tenant.rejection(&Guest::deciding("(loop (br 0))").build()).await,
        LoadError::Unfit("on a sample input, the plugin ran longer than the limit of 1s".into())
    );
}

#[tokio::test]
async fn a_plugin_is_tried_on_the_recent_inputs_that_it_matches() {
    let tenant = Tenant::on(start(unhurried()).await);
    let bystander = Tenant::on(tenant.host.clone());
    let code = Guest::when_provoked("unreachable").build();
    tenant.ask(provoking(tenant.pool_of(3))).await;

    let rejection = tenant.rejection(&code).await;
    assert!(matches!(rejection, LoadError::Unfit(_)));
    assert_mentions(rejection, &format!("on a recent input about SandboxWarmPool {}/pool", tenant.namespace));
    assert!(bystander.load("elsewhere", &bystander.scale_revision("", &code)).await.is_ok());

    let revision = tenant.scale_revision("", &code);
    let plugin = tenant.host.compile(revision.code()).await.unwrap();
    assert!(tenant.host.try_out("restored", &revision, plugin, Trial::SettingsOnly).await.is_ok());
}

#[tokio::test]
async fn a_trial_spares_a_plugin_an_input_that_the_default_fails_too_or_that_is_huge() {
    let tenant = Tenant::on(start(Limits { fuel: 300_000, ..unhurried() }).await);
    let mut heavy = provoking(tenant.pool_of(3));
    heavy.subject.labels = (0..500).map(|number| (number.to_string().into(), "".into())).collect();
    assert_mentions(error(&tenant.ask(heavy).await), "fuel");
    let mut huge = provoking(tenant.pool_of(3));
    huge.subject.annotations.insert("note".into(), "x".repeat(40_000).into());
    assert_eq!(target(&tenant.ask(huge).await), 3);

    let revision = tenant.scale_revision("", &Guest::when_provoked("unreachable").build());
    assert_eq!(tenant.load("candidate", &revision).await.err(), None);
}

#[tokio::test]
async fn findings_are_placed_on_their_line() {
    let tenant = Tenant::new().await;
    let settings = "settings:\n  steps:\n  - size: 1\n  - a/b: 2\n    size: 3";
    let load = async |pointer: &str, returning: &[(u32, u32)], finding_at: u32| {
        let finding = [1024, pointer.len() as u32, 2048, 3];
        let finding: Vec<_> = (finding_at..).step_by(4).zip(finding).collect();
        let guest = Guest {
            items: format!(r#"(data (i32.const 1024) "{pointer}") (data (i32.const 2048) "odd")"#),
            check_settings: store(returning) + &store(&finding),
            ..Guest::default()
        };
        tenant.load("picky", &tenant.scale_revision(settings, &guest.build())).await
    };

    for (pointer, expected) in [
        ("/steps/1/size", "policy.yaml line 6: settings.steps[1].size: odd"),
        ("/steps/1/a~1b", "policy.yaml line 5: settings.steps[1].a/b: odd"),
        ("/steps/0/absent", "policy.yaml line 4: settings.steps[0]: odd"),
        ("", "policy.yaml line 2: settings: odd"),
    ] {
        assert_eq!(load(pointer, &[(0, 1)], 4).await.err(), Some(LoadError::Invalid(expected.into())));
    }
    let warned = load("/steps", &[(4, 64), (8, 1)], 64).await.unwrap();
    assert_eq!(warned.located_warnings(), ["policy.yaml line 3: settings.steps: odd"]);
}
