//! The `mdp` command. It translates arguments for `mdp-toolkit`, and its reports for files, pipes and terminals.

mod arguments;
mod commands;
mod options;
mod output;
mod paths;
mod progress;
mod summary;

use std::{
    ffi::OsString,
    io::{ErrorKind, Write},
};

use clap::Parser;
use mdp_toolkit::{
    Error,
    io::{IoError, Problem},
};

/// Runs the command with these arguments, its own name first, and returns its exit status: 0 for success, 2 for a
/// wrong call and 1 for anything else.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match arguments::Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.map_or(0, usize::from)).build();
    let result = match threads {
        Ok(threads) => threads.install(|| commands::run(arguments)),
        Err(error) => Err(Error::TooLarge(format!("{error}; lower --threads"))),
    };
    match result {
        Ok(()) => 0,
        Err(Error::Io(IoError { problem: Problem::System(error), .. })) if error.kind() == ErrorKind::BrokenPipe => 0,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "error: {error}");
            if matches!(error, Error::Usage(_)) { 2 } else { 1 }
        }
    }
}
