//! The clock behind call deadlines. It sleeps while no plugin runs.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(25);

pub(super) struct Ticker {
    state: Arc<State>,
    thread: Thread,
}

#[derive(Default)]
struct State {
    running_calls: AtomicUsize,
    stopped: AtomicBool,
}

/// Keeps the clock going.
pub(super) struct Ticking<'a>(&'a State);

impl Ticker {
    pub fn start(engine: Engine) -> io::Result<Ticker> {
        let state = Arc::new(State::default());
        let shared = state.clone();
        let thread = thread::Builder::new().name("plugin-clock".into()).spawn(move || {
            while !shared.stopped.load(SeqCst) {
                if shared.running_calls.load(SeqCst) == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(Ticker { state, thread: thread.thread().clone() })
    }

    pub fn keep_ticking(&self) -> Ticking<'_> {
        if self.state.running_calls.fetch_add(1, SeqCst) == 0 {
            self.thread.unpark();
        }
        Ticking(&self.state)
    }

    /// The ticks that take at least `time`, given that the first may come at once.
    pub fn ticks_in(time: Duration) -> u64 {
        u64::from(u32::try_from(time.as_nanos().div_ceil(TICK.as_nanos())).unwrap_or(u32::MAX)) + 1
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.running_calls.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}
