//! The demo's layout in the terminal.

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

const BOLD: u8 = 1;
const DIM: u8 = 2;
const GREEN: u8 = 32;
const CYAN: u8 = 36;

pub struct Screen {
    colour: bool,
    steps: Cell<u32>,
    start: Instant,
}

impl Screen {
    pub fn new() -> Self {
        let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { colour: io::stdout().is_terminal() && !declined, steps: Cell::new(0), start: Instant::now() }
    }

    pub fn step(&self, title: &str) {
        self.steps.set(self.steps.get() + 1);
        println!("\n{}", self.paint(BOLD, &format!("{}. {title}", self.steps.get())));
    }

    pub fn command(&self, line: &str) {
        println!("   {}", self.paint(CYAN, &format!("$ {line}")));
    }

    /// What a command printed, or a quoted file or message.
    pub fn quote(&self, text: &str) {
        for line in text.lines() {
            println!("     {}", self.paint(DIM, line));
        }
    }

    /// Something that the demo has checked.
    pub fn result(&self, text: &str) {
        println!("   {} {text}", self.paint(GREEN, "✓"));
    }

    pub fn closing(&self, text: &str) {
        println!("\n{}", self.paint(BOLD, text));
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    fn paint(&self, style: u8, text: &str) -> String {
        if self.colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.into() }
    }
}
