//! How often each move and each branch of the planners was reached.

use std::collections::BTreeMap;
use std::fmt;

use berm_core::{Step, Steps};

use crate::Move;

#[derive(Clone, Debug)]
pub struct Coverage {
    moves: BTreeMap<&'static str, u64>,
    steps: Vec<u64>,
}

impl Default for Coverage {
    fn default() -> Coverage {
        Coverage {
            moves: Move::NAMES.iter().map(|name| (*name, 0)).collect(),
            steps: vec![0; Step::ALL.len()],
        }
    }
}

impl Coverage {
    pub(crate) fn made(&mut self, made: &Move) {
        *self.moves.entry(made.name()).or_default() += 1;
    }

    pub(crate) fn took(&mut self, steps: Steps) {
        steps.iter().for_each(|step| self.steps[step as usize] += 1);
    }

    pub fn add(&mut self, other: &Coverage) {
        other.moves.iter().for_each(|(name, count)| *self.moves.entry(name).or_default() += count);
        self.steps.iter_mut().zip(&other.steps).for_each(|(sum, count)| *sum += count);
    }

    pub fn unreached(&self) -> Vec<String> {
        self.moves().chain(self.steps()).filter(|(_, count)| *count == 0).map(|(name, _)| name).collect()
    }

    fn moves(&self) -> impl Iterator<Item = (String, u64)> {
        self.moves.iter().map(|(name, count)| (name.to_string(), *count))
    }

    fn steps(&self) -> impl Iterator<Item = (String, u64)> {
        Step::ALL.iter().zip(&self.steps).map(|(step, count)| (format!("{step:?}"), *count))
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Moves")?;
        self.moves().try_for_each(|(name, count)| writeln!(f, "{count:>12}  {name}"))?;
        writeln!(f, "Planner branches")?;
        self.steps().try_for_each(|(name, count)| writeln!(f, "{count:>12}  {name}"))
    }
}
