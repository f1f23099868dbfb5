//! The toolkit's errors as the classes of `mdp_rs.errors`.

use mdp_toolkit::{
    Error,
    io::{IoError, Problem},
};
use pyo3::{import_exception, prelude::*};

import_exception!(mdp_rs.errors, DataError);
import_exception!(mdp_rs.errors, LimitError);
import_exception!(mdp_rs.errors, ModelError);
import_exception!(mdp_rs.errors, NotProvenError);
import_exception!(mdp_rs.errors, StoppedError);
import_exception!(mdp_rs.errors, UndefinedError);
import_exception!(mdp_rs.errors, UsageError);

/// A message with the command's options spelled as keywords: `--dead-ends` becomes `dead_ends`.
pub(crate) fn in_keywords(message: &str) -> String {
    let message = message.replace("--policy FILE or --policy uniform", "a policy, such as \"uniform\"");
    let message = message.replace("`mdp improve`", "improve()");
    let mut parts = message.split(" --");
    let first = parts.next().unwrap_or_default();
    let first = first.strip_prefix("--").map_or(first.to_owned(), spell_option);
    parts.fold(first, |text, part| text + " " + &spell_option(part))
}

/// `text` starts with the name of an option, without its dashes.
fn spell_option(text: &str) -> String {
    let split_word = |text| {
        let is_delimiter = |character: char| !character.is_alphanumeric() && !"-_".contains(character);
        str::split_at(text, str::find(text, is_delimiter).unwrap_or(str::len(text)))
    };
    let (option, rest) = split_word(text);
    let (value, after_value) = split_word(rest.strip_prefix(' ').unwrap_or(rest));
    match option {
        "column" if let Some(header) = after_value.strip_prefix('=') => {
            let (header, rest) = match header.chars().next() {
                Some(quote @ ('"' | '\'')) => header[1..].split_once(quote).unwrap_or((header, "")),
                _ => split_word(header),
            };
            format!("columns={{\"{value}\": \"{header}\"}}{rest}")
        }
        "column" => format!("columns{rest}"),
        "from" => format!("start{rest}"),
        "to" => format!("end{rest}"),
        "order" if value.starts_with(|first: char| first.is_ascii_digit()) => format!("order={value}{after_value}"),
        "layout" | "axes" | "last-row" | "backend" if !value.is_empty() => {
            format!("{}=\"{value}\"{after_value}", option.replace('-', "_"))
        }
        _ => option.replace('-', "_") + rest,
    }
}

pub(crate) fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = in_keywords(&error.to_string());
    match error {
        Error::Io(IoError { problem: Problem::System(cause), .. }) => std::io::Error::new(cause.kind(), message).into(),
        Error::Io(IoError { problem: Problem::Content(_), .. }) => DataError::new_err(message),
        Error::Io(IoError { problem: Problem::Limit(_), .. }) | Error::TooLarge(_) => LimitError::new_err(message),
        Error::Io(IoError { problem: Problem::Cancelled, .. }) | Error::Stopped(_) => StoppedError::new_err(message),
        Error::Io(IoError { problem: Problem::Usage(_), .. }) | Error::Usage(_) => UsageError::new_err(message),
        Error::Model(_) => ModelError::new_err(message),
        Error::Undefined(_) => UndefinedError::new_err(message),
        Error::Unproven(_) => NotProvenError::new_err(message),
    }
}
