use std::{fmt, ops::ControlFlow, sync::Arc};

/// How far a long job has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// This many rows of input have been read.
    Rows(u64),
    /// A solver has reached this error bound.
    Bound(f64),
    /// This many parts of the job are done, out of that many.
    Parts(usize, usize),
    /// The job is running and has nothing new to say.
    Working,
}

/// The job was stopped by its [`Monitor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

type Hook = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

/// A hook that long jobs call now and then, from any thread. The default one does nothing.
///
/// ```
/// # use {mdp_core::{Monitor, Progress}, std::ops::ControlFlow};
/// let impatient = Monitor::new(|_| ControlFlow::Break(()));
/// assert!(impatient.report(Progress::Working).is_err());
/// ```
#[derive(Clone, Default)]
pub struct Monitor(Option<Arc<Hook>>);

impl Monitor {
    /// A monitor that cancels the job when `hook` breaks.
    pub fn new(hook: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(hook)))
    }

    /// Passes `progress` to the hook.
    ///
    /// # Errors
    /// [`Cancelled`] if the hook asks to stop.
    pub fn report(&self, progress: Progress) -> Result<(), Cancelled> {
        match &self.0 {
            Some(hook) if hook(progress).is_break() => Err(Cancelled),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Monitor").finish_non_exhaustive()
    }
}
