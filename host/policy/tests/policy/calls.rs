//! A call that goes wrong is stopped, and its cause is named.

use std::io;
use std::sync::{Arc, Mutex};

use berm_core::hook::{Answer, Ruling};
use berm_policy::Limits;

use crate::guest::{Guest, give_reason, provoking, return_error};
use crate::support::{Tenant, assert_mentions, error, start, target, unhurried};

async fn provoke_on(tenant: &Tenant, guest: Guest) -> Answer {
    tenant.install("hostile", &tenant.scale_revision("", &guest.build())).await;
    let answer = tenant.ask(provoking(tenant.pool_of(3))).await;
    assert_eq!(target(&tenant.ask(tenant.pool_of(3)).await), 0, "the next call must be unharmed");
    answer
}

async fn provoke(guest: Guest) -> Answer {
    provoke_on(&Tenant::new().await, guest).await
}

#[tokio::test]
async fn a_loop_runs_out_of_fuel() {
    let answer = provoke(Guest::when_provoked("(loop (br 0))")).await;
    assert_eq!(error(&answer), "the plugin used up its 200000000 units of fuel");
}

#[tokio::test]
async fn a_loop_that_fuel_does_not_stop_meets_the_deadline() {
    let tenant = Tenant::on(start(Limits { fuel: u64::MAX, ..Limits::default() }).await);
    let flood = "(loop (call $log (i32.const 0) (i32.const 1024) (i32.const 7000)) (br 0))";
    let answer = provoke_on(&tenant, Guest::when_provoked(flood)).await;
    assert_eq!(error(&answer), "the plugin ran longer than the limit of 1s");
}

#[tokio::test]
async fn recursion_overflows_only_the_plugins_stack() {
    let answer = provoke(Guest::when_provoked("(call $again)").with("(func $again (call $again))")).await;
    assert_eq!(error(&answer), "the plugin overflowed its stack of 512 KiB");
}

#[tokio::test]
async fn memory_growth_is_capped() {
    let answer = provoke(Guest::when_provoked("(loop (drop (memory.grow (i32.const 16))) (br 0))")).await;
    assert_eq!(error(&answer), "the plugin wanted more memory than the limit of 64 MiB");
}

#[tokio::test]
async fn table_growth_is_capped() {
    let grow = Guest::when_provoked("(drop (table.grow (ref.null func) (i32.const 1000000)))");
    let answer = provoke(grow.with("(table 1 funcref)")).await;
    assert_eq!(error(&answer), "the plugin wanted a larger table than the limit of 50000 elements");
}

#[tokio::test]
async fn a_huge_result_is_not_copied() {
    let answer = provoke(Guest::when_provoked(&give_reason(200_000))).await;
    assert_mentions(error(&answer), "larger than the limit of 64 KiB");
}

#[tokio::test]
async fn a_malformed_result_is_an_error() {
    let answer = provoke(Guest::when_provoked("(i32.store (i32.const 8) (i32.const 7))")).await;
    assert_mentions(error(&answer), "the plugin broke the plugin interface");
}

#[tokio::test]
async fn a_trap_is_named_by_the_error_logged_before_it() {
    assert_mentions(error(&provoke(Guest::when_provoked("unreachable")).await), "unreachable");

    let panic = Guest::when_provoked("(call $log (i32.const 3) (i32.const 1024) (i32.const 7)) unreachable");
    let answer = provoke(panic.with(r#"(data (i32.const 1024) "no pool")"#)).await;
    assert_eq!(error(&answer), "the plugin trapped: no pool");
}

#[tokio::test]
async fn errors_and_reasons_become_one_short_plain_line() {
    let text = format!(r#"(data (i32.const 1024) " a\0d\0a\1b[1mb\e2\80\aec{}")"#, "é".repeat(1000));

    let answer = provoke(Guest::when_provoked(&return_error(13)).with(&text)).await;
    assert_eq!(error(&answer), "the plugin returned an error: a [1mbc");

    let answer = provoke(Guest::when_provoked(&give_reason(2013)).with(&text)).await;
    let Ruling::Verdict { reason, .. } = answer.ruling else { panic!("{answer:?}") };
    assert_eq!(reason, format!("a [1mbc{}…", "é".repeat(123)));
}

#[tokio::test]
async fn every_call_gets_a_fresh_instance() {
    let tenant = Tenant::new().await;
    let count = "(i32.store (i32.const 16) (i32.add (i32.load (i32.const 16)) (i32.const 1)))";
    tenant.install("counter", &tenant.scale_revision("", &Guest::deciding(count).build())).await;
    for _ in 0..3 {
        assert_eq!(target(&tenant.ask(tenant.pool_of(3)).await), 1);
    }
}

#[derive(Clone, Default)]
struct Captured(Arc<Mutex<Vec<u8>>>);

impl io::Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_log_flood_is_cut_short_and_the_verdict_stands() {
    let captured = Captured::default();
    let writer = captured.clone();
    tracing_subscriber::fmt().with_writer(move || writer.clone()).init();

    let limits = Limits { log_lines_per_second: 10, ..unhurried() };
    let flood = "(call $log (i32.const 1) (i32.const 1024) (i32.const 5))".repeat(1000);
    let guest = Guest::when_provoked(&flood).with(r#"(data (i32.const 1024) "flood")"#);
    assert_eq!(target(&provoke_on(&Tenant::on(start(limits).await), guest).await), 0);

    let log = String::from_utf8(captured.0.lock().unwrap().clone()).unwrap();
    assert_eq!(log.matches("flood").count(), 10);
    assert_mentions(log, "dropped 990 log lines");
}
