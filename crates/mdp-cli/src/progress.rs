//! A line on a terminal that shows long work going on.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use mdp_toolkit::{Monitor, Progress};

/// Shorter work shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);

pub(crate) struct Spinner {
    bar: ProgressBar,
    started: Instant,
}

impl Spinner {
    pub(crate) fn new(is_quiet: bool) -> Self {
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        let style = ProgressStyle::with_template("{spinner} {elapsed} {msg}").expect("the template is valid");
        Self { bar: bar.with_style(style).with_message("solving"), started: Instant::now() }
    }

    pub(crate) fn monitor(&self) -> Monitor {
        if self.bar.is_hidden() {
            return Monitor::default();
        }
        let (bar, started) = (self.bar.clone(), self.started);
        Monitor::new(move |progress| {
            match progress {
                _ if started.elapsed() < PATIENCE => {}
                Progress::Rows(rows) => bar.set_message(format!("{} rows", HumanCount(rows))),
                Progress::Bound(bound) => bar.set_message(format!("solving, error bound {bound:.1e}")),
                Progress::Parts(done, all) => bar.set_message(format!("{done} of {all}")),
                Progress::Working => bar.tick(),
            }
            ControlFlow::Continue(())
        })
    }

    /// Standard output may be the same terminal, so the line stays only while a file is written.
    pub(crate) fn writing(&self, to_file: bool) {
        if !to_file {
            self.clear();
        } else if self.started.elapsed() >= PATIENCE {
            self.bar.set_message("writing");
        }
    }

    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.clear();
    }
}
