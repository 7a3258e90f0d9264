//! Holds questions and trials back until the default policies are in force.

use tokio::sync::watch;

use crate::queued::Slot;

#[derive(Default)]
pub(crate) struct Defaults(watch::Sender<State>);

#[derive(Default)]
struct State {
    are_needed: bool,
    are_loaded: bool,
    held: Vec<Slot>,
}

impl Defaults {
    pub fn are_loaded(&self) -> bool {
        self.0.borrow().are_loaded
    }

    /// Returns whether the question is held.
    pub fn hold(&self, question: &Slot) -> bool {
        self.0.send_if_modified(|state| {
            if !state.are_loaded {
                state.are_needed = true;
                state.held.push(question.clone());
            }
            !state.are_loaded
        })
    }

    pub async fn until_needed(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.are_needed).await;
    }

    pub async fn until_loaded(&self) {
        self.0.send_modify(|state| state.are_needed = true);
        let _ = self.0.subscribe().wait_for(|state| state.are_loaded).await;
    }

    /// Returns the questions that were held.
    pub fn mark_loaded(&self) -> Vec<Slot> {
        self.0.send_replace(State { are_needed: true, are_loaded: true, held: Vec::new() }).held
    }
}
