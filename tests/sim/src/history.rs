//! Running a list of moves, and making a failing one short enough to read.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::invariants::{Guarantee, Violation};
use crate::moves::Kinds;
use crate::story::Story;
use crate::{Move, World};

/// A schedule is told in full, but a leader that goes in circles fills pages.
const MAX_LINES: usize = 200;

#[derive(Clone, Debug)]
pub struct History {
    pub moves: Vec<Move>,
    /// The one guarantee to judge, if not all.
    pub only: Option<Guarantee>,
}

pub struct Failure {
    pub violation: Violation,
    /// The arguments with which `berm-sim` finds it again.
    pub replay: String,
    lines: Vec<String>,
}

/// A panic in the core would stop every sandbox, so it is a finding like any other.
pub(crate) fn surviving<T>(run: impl FnOnce() -> Result<T, Violation>) -> Result<T, Violation> {
    catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| Err(Violation::new(Guarantee::G8, "a panic, as shown above")))
}

impl History {
    /// Skips the moves that cannot be made, and then lets the world settle.
    fn run(&self, story: &mut Story) -> Result<(), Violation> {
        surviving(|| {
            let mut world = World::new(self.only);
            self.moves.iter().try_for_each(|next| world.make(next, story).map(drop))?;
            world.settle(story)
        })
    }

    /// Every move, and what Berm did.
    pub fn tell(&self) -> (Vec<String>, Result<(), Violation>) {
        let mut story = Story { lines: Some(Vec::new()), ..Story::default() };
        let outcome = self.run(&mut story);
        (story.lines.unwrap_or_default(), outcome)
    }

    pub(crate) fn into_failure(mut self, found: Violation, replay: String) -> Failure {
        while self.shrink(found.guarantee) {}
        let (lines, outcome) = self.tell();
        Failure { violation: outcome.err().unwrap_or(found), replay, lines }
    }

    /// Drops runs of moves, or lets the leader run undisturbed in their place, while it still fails.
    fn shrink(&mut self, broken: Guarantee) -> bool {
        let before = self.moves.len();
        for length in [64, 32, 16, 8, 6, 4, 3, 2, 1] {
            let mut start = 0;
            while start + length <= self.moves.len() {
                let stand_ins = [None, Some(Move::Flow(0, Kinds::NONE))].into_iter().take(length);
                let shorter = stand_ins.map(|stand_in| {
                    let mut shorter = self.clone();
                    shorter.moves.splice(start..start + length, stand_in);
                    shorter
                });
                let still_fails =
                    |it: &History| it.run(&mut Story::default()).is_err_and(|it| it.guarantee == broken);
                match { shorter }.find(still_fails) {
                    Some(shorter) => *self = shorter,
                    None => start += 1,
                }
            }
        }
        self.moves.len() < before
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "The shrunk schedule, with Berm's requests as [leader step]:")?;
        self.lines.iter().take(MAX_LINES).try_for_each(|line| writeln!(f, "{line}"))?;
        if self.lines.len() > MAX_LINES {
            writeln!(f, "    and {} more lines", self.lines.len() - MAX_LINES)?;
        }
        writeln!(f, "\n{}", self.violation)?;
        write!(f, "Replay it with: cargo run --package berm-sim -- {}", self.replay)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
