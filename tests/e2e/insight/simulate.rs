use std::fs;

use berm_harness::prelude::*;
use tempfile::TempDir;

use super::offline;
use crate::support::assert_mentions;

async fn simulate(directory: &TempDir, arguments: &str) -> Result<Value> {
    let (status, printed) =
        offline(directory.path(), &format!("policy simulate -o json {arguments}")).await?;
    assert_eq!(status, 0, "{printed}");
    Ok(serde_json::from_str(&printed)?)
}

#[tokio::test]
async fn a_small_trace_gives_the_figures_that_one_can_work_out() -> Result<()> {
    let directory = TempDir::new()?;
    fs::write(
        directory.path().join("claims.csv"),
        "\u{feff}User;Seconds\r\na;100\r\nb;104,0\r\nc;160\r\n;\r\n",
    )?;
    let figures =
        simulate(&directory, "fixed:0 fixed:1 fixed:2 --trace claims.csv --warm-up 10s --plot plot.svg")
            .await?;

    // With one member, b takes the one that a set off, and waits 6 s for it. Its successor is idle for 46 s.
    let column = |key: &str, scale: f64| {
        Vec::from_iter(figures.items("").iter().map(|it| (it[key].as_f64().unwrap_or(-1.0) * scale).round()))
    };
    assert_eq!(column("misses", 1.0), [3.0, 1.0, 0.0]);
    assert_eq!(column("meanWaitSeconds", 3.0), [30.0, 6.0, 0.0]);
    assert_eq!(column("idleHours", 3600.0), [0.0, 46.0, 4.0 + 50.0 + 46.0]);
    assert_mentions(
        &fs::read_to_string(directory.path().join("plot.svg"))?,
        &["fixed:1: 66.66% warm", "<polyline"],
    );

    fs::write(directory.path().join("claims.csv"), "time\n1\n1/2/2026\n")?;
    let (status, error) = offline(directory.path(), "policy simulate demand --trace claims.csv").await?;
    assert!(status == 1 && error.contains("claims.csv: line 3"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_report_with_a_title_and_local_dates_is_read_and_any_name_makes_a_well_formed_plot() -> Result<()> {
    let (directory, policy) = (TempDir::new()?, "a\u{ffff}<b\u{fffe}\u{1b}c");
    let write = |date| {
        let report = format!("Claims, by user\n\nuser;time\na;{date} 9:00:00 AM\nb;{date} 1:00:00 PM\n");
        fs::write(directory.path().join("claims.csv"), report)
    };
    fs::create_dir(directory.path().join(policy))?;
    fs::write(directory.path().join(policy).join("policy.yaml"), "plugin: builtin:fixed")?;

    write("3/25/2026")?;
    let figures = simulate(&directory, &format!("{policy} --trace claims.csv --plot plot.svg")).await?;
    assert_eq!(figures[0]["claims"], 2);
    assert_mentions(&fs::read_to_string(directory.path().join("plot.svg"))?, &["a\u{fffd}&lt;b\u{fffd} c: "]);

    write("01.02.2026")?;
    let (status, error) = offline(directory.path(), "policy simulate fixed:1 --trace claims.csv").await?;
    assert!(status == 1 && error.contains("line 4") && error.contains("--date-order"), "{error}");
    simulate(&directory, "fixed:1 --trace claims.csv --date-order dmy").await.map(drop)
}

#[tokio::test]
async fn demand_follows_a_rate_that_leaves_a_fixed_pool_cold_or_idle() -> Result<()> {
    let trace = "--shape step --low 0.02 --high 0.5 --duration 90m --seed 7";
    let figures = simulate(&TempDir::new()?, &format!("demand fixed:8 fixed:20 {trace}")).await?;
    let figure = |policy: usize, key: &str| figures[policy][key].as_f64().unwrap_or(f64::NAN);
    assert!(figure(0, "hitRate") > 0.95 && figure(1, "hitRate") < 0.5, "{figures:#}");
    assert!(figure(0, "idleHours") < figure(2, "idleHours") / 2.0, "{figures:#}");
    assert!(figure(0, "targetChanges") < 60.0, "{figures:#}");
    Ok(())
}

fn with_schedule(zone: &str, window: &str) -> Result<TempDir> {
    let directory = TempDir::new()?;
    let policy = format!("plugin: builtin:schedule\nsettings: {{timeZone: {zone}, windows: [{window}]}}");
    fs::write(directory.path().join("schedule.yaml"), policy)?;
    Ok(directory)
}

#[tokio::test]
async fn a_schedule_serves_hourly_batches_warm_on_a_fifth_of_the_idle_time() -> Result<()> {
    let directory = with_schedule("UTC", "{cron: '0 * * * *', for: 1m, target: 100}")?;
    let figures = simulate(&directory, "schedule.yaml fixed:100 demand --batch 100 --duration 6h").await?;
    let figure = |policy: usize, key: &str| figures[policy][key].as_f64().unwrap_or(f64::NAN);
    assert_eq!((figure(0, "claims"), figure(0, "failedCalls")), (600.0, 0.0));
    assert!(figure(0, "hitRate") >= 0.99 && figure(2, "hitRate") < 0.5, "{figures:#}");
    assert!(figure(0, "idleHours") <= figure(1, "idleHours") / 5.0, "{figures:#}");
    Ok(())
}

#[tokio::test]
async fn the_clock_is_the_traces_and_a_second_policy_decides_outside_the_windows() -> Result<()> {
    let directory = with_schedule("Europe/Berlin", "{cron: '0 9 * * MON', for: 1m, target: 5}")?;
    let misses = async |arguments: &str| {
        let figures =
            simulate(&directory, &format!("schedule.yaml schedule.yaml+fixed:3 {arguments}")).await?;
        anyhow::Ok([0, 1].map(|policy| figures[policy]["misses"].as_u64().unwrap_or(u64::MAX)))
    };
    assert_eq!(misses("--batch 5 --duration 1m").await?, [4, 2]);
    assert_eq!(misses("--batch 5 --duration 1m --start 2027-01-04T09:00:00+01:00").await?, [0, 0]);
    fs::write(directory.path().join("claims.csv"), "2027-01-04T08:00:00Z\n".repeat(5))?;
    assert_eq!(misses("--trace claims.csv").await?, [0, 0]);
    // Unlike the default, `demand` grows the pool for the later batches.
    let figures =
        simulate(&directory, "schedule.yaml schedule.yaml+demand --batch 5 --period 30s --duration 5m")
            .await?;
    assert!(figures[1]["misses"].as_u64() < figures[0]["misses"].as_u64(), "{figures:#}");

    for (arguments, expected) in [
        ("fixed:1+demand", "must come last"),
        ("demand+", "on each side"),
        ("demand --start 09:00", "with its offset"),
        ("demand --batch 5 --shape step", "cannot be used with"),
        ("demand --batch 10000 --period 1s", "above the limit"),
    ] {
        let (status, error) = offline(directory.path(), &format!("policy simulate {arguments}")).await?;
        assert!(status != 0 && error.contains(expected), "{arguments}: {error}");
    }
    Ok(())
}
