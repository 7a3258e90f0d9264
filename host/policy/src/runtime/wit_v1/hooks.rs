//! Each hook's WIT types, and their conversions from and to the core's.

use std::time::Duration;

use berm_core::hook;

use super::convert::{ToWit, input, records};

// One world with every hook, so that they share their types. Each is looked up on its own.
wasmtime::component::bindgen!({
    path: ["../../wit", "../../wit/1.1.0"],
    inline: "
        package berm:host;
        world hooks {
            import berm:policy/log@1.0.0;
            export berm:policy/rollback@1.0.0;
            export berm:policy/snapshot@1.0.0;
            export berm:policy/scale@1.0.0;
            export berm:policy/admit@1.1.0;
            export berm:policy/lifetime@1.1.0;
        }
    ",
    world: "berm:host/hooks",
});

pub mod rollback {
    pub use super::exports::berm::policy1_0_0::rollback as wit;
    use super::hook::rollback::{Action, Input};
    use super::*;

    pub const VERSION: &str = "1.0.0";

    input! {
        operation, cause, message, attempt, elapsed, pod_healthy, pod_phase, since_scheduled, handed_out,
        pool_member, grace_period, failed_pod_policy
    }

    pub fn action(verdict: &wit::Verdict) -> Action {
        match verdict.action {
            wit::Action::Wait(delay) => Action::Wait(Duration::from_millis(delay)),
            wit::Action::Retry(delay) => Action::Retry(Duration::from_millis(delay)),
            wit::Action::RollBack => Action::RollBack,
        }
    }
}

pub mod snapshot {
    pub use super::exports::berm::policy1_0_0::snapshot as wit;
    use super::hook::snapshot::{Action, Condition, Container, Input, Pod};
    use super::*;

    pub const VERSION: &str = "1.0.0";

    input! { settled, proposed, operation, pod }

    records! {
        Pod { uid, generation, phase, node, conditions, annotations, containers }
        Condition { name, status, reason, message, age }
        Container { name, init, state, reason, ready, restart_count, image, image_id }
    }

    pub fn action(verdict: &wit::Verdict) -> Action {
        match verdict.action {
            wit::Action::Accept => Action::Accept,
            wit::Action::Defer(delay) => Action::Defer(Duration::from_millis(delay)),
            wit::Action::Reject => Action::Reject,
        }
    }
}

pub mod scale {
    pub use super::exports::berm::policy1_0_0::scale as wit;
    use super::hook::scale::{Action, Claims, Failure, Input, Members, WarmUp};
    use super::*;

    pub const VERSION: &str = "1.0.0";

    input! {
        replicas, max_replicas, members, failures, warm_ups, claims, history, previous_target, previous_target_at
    }

    records! {
        Members { ready, starting, unschedulable, terminating, in_flight }
        Failure { at, cause }
        WarmUp { at, took }
        Claims { warm, cold }
    }

    pub fn action(&wit::Verdict { target, max_create, ask_again, .. }: &wit::Verdict) -> Action {
        Action { target, max_create, ask_again: ask_again.map(Duration::from_millis) }
    }
}

pub mod admit {
    use berm_core::Text;
    use berm_core::view::{Amounts, Quantity};

    pub use super::exports::berm::policy1_1_0::admit as wit;
    use super::hook::admit::{Action, Candidate, Input, Limit, MAX_TEXT, Pool, Terms};
    use super::*;
    use crate::text::one_line;

    pub const VERSION: &str = "1.1.0";

    input! { waited, queued, can_start_warm, lost_sandbox, pool, waiting_ahead, candidates }

    records! {
        Pool { replicas, ready, starting }
        Candidate { name, age, node, node_labels, claims_on_node, revision }
    }

    pub fn action(verdict: &wit::Verdict) -> Action {
        match &verdict.action {
            wit::Action::Serve(given) => Action::Serve(terms(given).into()),
            wit::Action::Wait(delay) => Action::Wait(Duration::from_millis(*delay)),
            wit::Action::Refuse => Action::Refuse,
        }
    }

    fn terms(wit::Terms { cold, member, priority, limit, size, ask_again }: &wit::Terms) -> Terms {
        let quantity = |given| plain(given).map(|text| Quantity::new(&text));
        Terms {
            cold: *cold,
            member: plain(member),
            priority: *priority,
            limit: limit.as_ref().map(|wit::Limit { group, max_claims }| Limit {
                group: plain(group).filter(|name| !name.is_empty()),
                max_claims: *max_claims,
            }),
            size: size
                .as_ref()
                .map(|wit::Size { cpu, memory }| Amounts { cpu: quantity(cpu), memory: quantity(memory) }),
            ask_again: ask_again.map(Duration::from_millis),
        }
    }

    /// These texts end up in annotations, conditions and logs, as a reason does.
    fn plain(text: &Option<String>) -> Option<Text> {
        text.as_ref().map(|text| one_line(text, MAX_TEXT).into())
    }
}

pub mod lifetime {
    pub use super::exports::berm::policy1_1_0::lifetime as wit;
    use super::hook::lifetime::{Action, Activity, Input, Port};
    use super::*;

    pub const VERSION: &str = "1.1.0";

    input! { age, ready_for, asleep_for, suspended, activity, waiting_for_room }

    records! {
        Activity { observed_for, ports }
        Port { number, since_request, since_byte, open_connections }
    }

    pub fn action(verdict: &wit::Verdict) -> Action {
        match verdict.action {
            wit::Action::Keep(delay) => Action::Keep(Duration::from_millis(delay)),
            wit::Action::Suspend => Action::Suspend,
            wit::Action::Expire => Action::Expire,
        }
    }
}
