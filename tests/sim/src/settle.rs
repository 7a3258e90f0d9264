//! The end of every history: faults stop, and the world must come to rest and stay there (G8).

use std::time::Duration;

use berm_core::view::Pod;

use crate::admission::Admission;
use crate::cluster::ClusterMove;
use crate::invariants::{Guarantee, Violation};
use crate::moves::Kinds;
use crate::node::Fate;
use crate::plugins::Plugins;
use crate::routers::RouterMove;
use crate::store::{self, StoreMove};
use crate::story::Story;
use crate::{Move, World};

/// The core's longest back-off after a failed request.
const BACK_OFF: Duration = Duration::from_secs(30);
/// Longer than any delay that the simulated policies name.
const SILENCE: Duration = Duration::from_secs(120);
/// Longer than the core's back-off from a write that is invalid or undone.
const LONG_SILENCE: Duration = Duration::from_secs(330);
/// For each object, in one silence. Only a write that is not backed off comes near this.
const MAX_FUTILE_WRITES: usize = 50;
const PATIENCE: Duration = Duration::from_secs(3600);

impl World {
    pub(crate) fn settle(&mut self, story: &mut Story) -> Result<(), Violation> {
        story.tell(|| "- faults stop".into());
        self.apply(&Move::Kill(1), story)?;
        // A gate stays for now, to show that its queue comes to rest with nobody forgotten.
        if !matches!(self.plugins, Plugins::Calm | Plugins::Gate(_)) {
            self.apply(&Move::SwapPolicy(Plugins::Calm), story)?;
        }
        while let Some(stray) = self.strays.first() {
            self.apply(&Move::LandLate(stray.which()), story)?;
        }
        self.move_store(&StoreMove::SetDown(false), story)?;
        while let Some(stray) = self.store.as_ref().and_then(|store| store.strays.first()) {
            self.move_store(&StoreMove::LandLate(store::name(stray)), story)?;
        }
        if self.server.admission == Admission::Hangs {
            self.server.admission = Admission::Allows;
        }
        while !self.backup.is_empty() {
            self.move_cluster(&ClusterMove::Restore, story)?;
        }
        self.run_out(story)?;
        if self.has_obstacles() {
            self.wait_for_silence(story)?;
            let (judge, scene) = self.judge_and_scene();
            judge.held_up(&scene)?;
            story.tell(|| "- what held things up is removed".into());
        }
        self.remove_obstacles(story)?;
        if let Plugins::Gate(gate) = self.plugins {
            self.wait_for_silence(story)?;
            self.judge.gated(&self.server, gate)?;
            story.tell(|| "- the gate is removed".into());
            self.apply(&Move::SwapPolicy(Plugins::Calm), story)?;
        }
        self.run_out(story)?;
        if !self.had_admission && self.last_failure.is_none_or(|at| self.now.since(at) > BACK_OFF) {
            self.judge.unhindered(&self.server)?;
        }
        self.wait_for_silence(story)?;
        let (judge, scene) = self.judge_and_scene();
        judge.held_up(&scene)?;
        judge.at_rest(&scene)?;

        story.tell(|| "- at rest, the leader is restarted".into());
        let before = story.accepted_writes;
        self.apply(&Move::Kill(0), story)?;
        self.wait_for_silence(story)?;
        match story.accepted_writes - before {
            0 => Ok(()),
            writes => Err(Violation::new(Guarantee::G8, format!("a restart at rest made {writes} writes"))),
        }
    }

    /// A write that cannot succeed is tried again for ever, and breaks no silence.
    fn wait_for_silence(&mut self, story: &mut Story) -> Result<(), Violation> {
        let silence = if self.had_admission { LONG_SILENCE } else { SILENCE };
        let useful = |story: &Story| story.writes.wrapping_sub(story.futile_writes);
        let (began, mut last_write, mut writes, mut futile) =
            (self.now, self.now, useful(story), story.futile_writes);
        loop {
            self.run_out(story)?;
            if std::mem::replace(&mut writes, useful(story)) != useful(story) {
                (last_write, futile) = (self.now, story.futile_writes);
            }
            if story.futile_writes - futile > MAX_FUTILE_WRITES * self.server.objects().count().max(1) {
                return Err(Violation::new(
                    Guarantee::G8,
                    "the leader repeats a futile write, and does not back off",
                ));
            }
            if last_write.since(began) > PATIENCE {
                return Err(Violation::new(
                    Guarantee::G8,
                    "the leader still writes an hour after the last fault",
                ));
            }
            let Some(wake) = self.leaders[0].core.next_wake().filter(|at| at.since(last_write) < silence)
            else {
                return Ok(());
            };
            self.apply(&Move::Wait(wake.0 - self.now.0), story)?;
        }
    }

    /// Lets the leader, the routers, a healthy node and the garbage collector do all that takes no time.
    pub(crate) fn run_out(&mut self, story: &mut Story) -> Result<(), Violation> {
        for _ in 0..100 {
            self.apply(&Move::Flow(0, Kinds::NONE), story)?;
            if !(self.move_router(&RouterMove::Flow(0), story)? | self.apply(&Move::DoChores, story)?) {
                return Ok(());
            }
        }
        Err(Violation::new(Guarantee::G8, "pods come and go without end, though no time passes"))
    }

    /// What a healthy cluster does by itself.
    pub(crate) fn chores(&self) -> impl Iterator<Item = Move> {
        let pods = self.server.all::<Pod>().filter_map(|pod| {
            let fate = match pod.meta.terminating {
                true if self.server.lost.contains(&pod.meta.uid) => return None,
                true => self.server.stopping.contains(&pod.meta.uid).then_some(Fate::Gone)?,
                false if pod.phase.is_finished() => return None,
                false if pod.is_healthy() => Fate::next_in_resize(pod)?,
                false => Fate::Ready,
            };
            Some(Move::Node(pod.meta.key.name.clone(), fate))
        });
        pods.chain(self.server.garbage().map(Move::CollectGarbage))
    }
}
