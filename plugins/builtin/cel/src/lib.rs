//! Rules in CEL, for every hook. The first whose condition holds, and whose time has come, decides.

mod admit;
mod amount;
mod check;
mod expression;
mod lifetime;
mod rollback;
mod rules;
mod scale;
mod snapshot;
#[path = "../../../sdk/src/spelling.rs"]
mod spelling;
#[cfg(test)]
mod tests;
mod values;

berm_sdk::export_rollback!(rollback::Rules);
berm_sdk::export_snapshot!(snapshot::Rules);
berm_sdk::export_scale!(scale::Rules);
berm_sdk::export_admit!(admit::Rules);
berm_sdk::export_lifetime!(lifetime::Rules);
