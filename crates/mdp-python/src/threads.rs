//! Runs work with the interpreter released, and stops it on Ctrl-C.

use std::{
    ops::ControlFlow,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use mdp_toolkit::{Error, Monitor};
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::{arguments::extract_argument, errors::raise};

/// The pool, and the process that made it. A forked child has none of its threads, so it makes its own.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// The pool; a new one if `threads` is given, where 0 means one for each core.
fn pool(threads: Option<usize>) -> PyResult<Arc<ThreadPool>> {
    let (mut slot, process) = (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    std::mem::forget(slot.take_if(|pool| pool.0 != process));
    if let (Some((_, pool)), None) = (&*slot, threads) {
        return Ok(pool.clone());
    }
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build().map_err(std::io::Error::other)?;
    Ok(slot.insert((process, Arc::new(pool))).1.clone())
}

/// Sets the number of threads for later calls; 0 means one for each core.
#[pyfunction]
pub(crate) fn set_threads(#[pyo3(from_py_with = extract_argument)] count: i64) -> PyResult<()> {
    let count = usize::try_from(count).map_err(|_| raise(Error::Usage("count must not be negative".to_owned())))?;
    pool(Some(count)).map(drop)
}

/// Only the main thread hears of signals, so it waits and listens while the job runs in the pool.
pub(crate) fn released<T: Send>(python: Python, job: impl FnOnce(Monitor) -> Result<T, Error> + Send) -> PyResult<T> {
    let (pool, is_stopped) = (pool(None)?, Arc::new(AtomicBool::new(false)));
    let flag = is_stopped.clone();
    let monitor =
        Monitor::new(
            move |_| if flag.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
        );
    python.detach(|| {
        let (sender, receiver) = mpsc::sync_channel(1);
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(job(monitor))));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return result.map_err(raise),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|python| python.check_signals())
                            .inspect_err(|_| is_stopped.store(true, Ordering::Relaxed))?;
                    }
                    // The job panicked, and the scope passes that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(std::io::Error::other("the job failed").into()),
                }
            }
        })
    })
}
