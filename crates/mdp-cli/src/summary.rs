//! The few lines on standard error that say what was read and how far the result can be trusted.

use std::io::{self, IsTerminal, Write};

use mdp_toolkit::Report;

pub(crate) fn print(input: &Report, result: &Report) {
    let text = format!("{}{}", if io::stdout().is_terminal() { "\n" } else { "" }, result.summary(input));
    // A summary that cannot be shown does not undo the result.
    let _ = io::stderr().write_all(text.as_bytes());
}
