//! Plugins written in WebAssembly text, to misbehave in ways that the SDK would not allow.

use berm_core::Time;
use berm_core::hook::{Hook, Question};
use berm_policy::wit_world;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

/// The time at which [`Guest::when_provoked`] acts. No sample has it, so such plugins pass a trial.
const PROVOCATION: u64 = 13;

pub fn provoking(question: Question) -> Question {
    Question { now: Time(PROVOCATION), ..question }
}

/// Its functions return the memory at address 0, where all zeros mean success: settings without
/// findings, or the hook's first verdict, such as a target of 0.
#[derive(Default)]
pub struct Guest {
    /// None is `scale`.
    pub hook: Option<Hook>,
    /// Further functions, and data. Addresses from 1024 to 8191 are free.
    pub items: String,
    pub check_settings: String,
    pub decide: String,
}

impl Guest {
    pub fn deciding(decide: &str) -> Guest {
        Guest { decide: decide.into(), ..Guest::default() }
    }

    pub fn targeting(target: u32) -> Guest {
        Guest::deciding(&format!("(i32.store (i32.const 16) (i32.const {target}))"))
    }

    pub fn when_provoked(decide: &str) -> Guest {
        Guest::deciding(&format!(
            "(if (i64.eq (i64.load offset=8 (local.get $arguments)) (i64.const {PROVOCATION})) (then {decide}))"
        ))
    }

    pub fn with(self, items: &str) -> Guest {
        Guest { items: items.into(), ..self }
    }

    fn world(&self) -> String {
        wit_world(self.hook.unwrap_or(Hook::Scale))
    }

    pub fn module(&self) -> Vec<u8> {
        let Guest { items, check_settings, decide, .. } = self;
        let interface = self.world().replace("-policy@", "@");
        wat::parse_str(format!(
            r#"(module
                (import "berm:policy/log@1.0.0" "log" (func $log (param i32 i32 i32)))
                (memory (export "memory") 4)
                (global $free (mut i32) (i32.const 8192))
                (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
                    (global.get $free)
                    (global.set $free (i32.and (i32.const -8)
                        (i32.add (global.get $free) (i32.add (local.get $size) (i32.const 7))))))
                (func (export "{interface}#check-settings") (param i32 i32) (result i32)
                    {check_settings} (i32.const 0))
                (func (export "{interface}#decide") (param $arguments i32) (result i32)
                    {decide} (i32.const 0))
                {items})"#
        ))
        .unwrap()
    }

    pub fn build(&self) -> Vec<u8> {
        self.build_for(|wit| wit.to_owned())
    }

    /// Builds against edited WIT.
    pub fn build_for(&self, edit: impl Fn(&str) -> String) -> Vec<u8> {
        let mut resolve = wit_parser::Resolve::default();
        let packages =
            [include_str!("../../../../wit/policy.wit"), include_str!("../../../../wit/1.1.0/policy.wit")]
                .map(|wit| resolve.push_str("policy.wit", &edit(wit)).unwrap());
        let world = resolve.select_world(&packages, Some(&self.world())).unwrap();
        let mut module = self.module();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }
}

/// Instructions that store 32-bit words, given as addresses and values.
pub fn store(words: &[(u32, u32)]) -> String {
    words
        .iter()
        .map(|(address, value)| format!("(i32.store (i32.const {address}) (i32.const {value}))"))
        .collect()
}

/// Makes `decide` give the text at 1024 as its verdict's reason.
pub fn give_reason(length: u32) -> String {
    store(&[(48, 1024), (52, length)])
}

/// Makes `decide` return the text at 1024 as an error.
pub fn return_error(length: u32) -> String {
    store(&[(0, 1), (8, 1024), (12, length)])
}

pub fn have_no_opinion(ask_again_millis: u32) -> String {
    store(&[(8, 1), (16, 1), (24, ask_again_millis)])
}
