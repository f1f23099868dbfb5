//! The module `mdp_rs._core`. It translates for `mdp-toolkit`; the typed, documented API is in `python/mdp_rs`.

mod analytic;
mod arguments;
mod cells;
mod environment;
mod errors;
mod model;
mod options;
mod report;
mod tables;
mod threads;
mod verbs;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Freed blocks below this size wait a few seconds to be used again. By default one of 32 MB goes back to the system at
/// once, and each call in a loop then waits for fresh pages.
const KEPT_BLOCK_KIB: std::ffi::c_long = 256 << 10;

/// Runs the `mdp` command, and returns its exit status.
#[pyfunction]
fn run_command(python: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    python.detach(|| mdp_cli::run(arguments))
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        analytic::{
            calculate_p_pi, calculate_r_pi, calculate_successor_representation, calculate_v_pi,
            calculate_v_pi_from_successor_representation,
        },
        environment::Environment,
        model::Model,
        report::Report,
        run_command,
        tables::{list_shards, select_columns},
        threads::set_threads,
        verbs::{Picture, convert},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const PREVIEW_ROWS: usize = mdp_toolkit::io::PREVIEW_ROWS;

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, super::KEPT_BLOCK_KIB);
        Ok(())
    }
}
