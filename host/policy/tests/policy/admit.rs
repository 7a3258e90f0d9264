//! What only the admit hook has: terms, with texts that a plugin chooses.

use berm_core::hook::admit::{self, Limit, MAX_TEXT, Terms};
use berm_core::hook::{Action, Hook};

use crate::guest::{Guest, store};
use crate::support::{Tenant, verdict};

/// The terms of a plugin that gives `text` as the member, the group, the CPU and the memory.
async fn terms_saying(text: &str) -> Terms {
    let length = text.len().try_into().unwrap();
    let texts = [28, 48, 68, 80].map(|at| store(&[(at, 1), (at + 4, 1024), (at + 8, length)])).concat();
    let limit_and_size = store(&[(44, 1), (60, 7), (64, 1)]);
    let bytes = String::from_iter(text.bytes().map(|byte| format!("\\{byte:02x}")));
    let guest = Guest { hook: Some(Hook::Admit), ..Guest::deciding(&(texts + &limit_and_size)) };
    let plugin = guest.with(&format!(r#"(data (i32.const 1024) "{bytes}")"#)).build();

    let tenant = Tenant::new().await;
    tenant.install("wordy", &tenant.revision(Hook::Admit, "plugin: plugin.wasm", &plugin)).await;
    match verdict(&tenant.ask(tenant.question(Hook::Admit.sample())).await) {
        (_, Action::Admit(admit::Action::Serve(terms))) => *terms,
        other => panic!("expected terms, not {other:?}"),
    }
}

#[tokio::test]
async fn each_text_of_the_terms_is_one_short_plain_line() {
    let terms = terms_saying(&format!("a\r\n\u{1b}b\u{202e}{}", "é".repeat(500))).await;
    let (limit, size) = (terms.limit.unwrap(), terms.size.unwrap());
    let [cpu, memory] = [size.cpu, size.memory].map(|amount| amount.unwrap().as_str().into());
    for text in [terms.member.unwrap(), limit.group.unwrap(), cpu, memory] {
        assert_eq!(text, format!("a b{}…", "é".repeat(123)));
        assert!(text.len() <= MAX_TEXT);
    }
}

#[tokio::test]
async fn a_group_without_a_name_is_the_namespace() {
    for name in ["", " \n\u{200b}"] {
        assert_eq!(terms_saying(name).await.limit, Some(Limit { group: None, max_claims: 7 }));
    }
}
