//! Files that other programs, and earlier releases, wrote. `data/make.py` makes the former.

use std::path::Path;

use mdp_io::{Dataset, Input, IoError, ReadOptions, load};
use rstest::rstest;

fn read(name: &str) -> Result<Dataset, IoError> {
    load(&[Input::Path(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name))], &ReadOptions::default())
}

/// These files are never made again: users have ones like them.
#[rstest]
#[case("version-1.npz", "version-1.csv")]
#[case("version-1-outcomes.npz", "version-1-outcomes.csv")]
fn every_released_version_opens_whole(#[case] stored: &str, #[case] source: &str) {
    assert_eq!(read(stored).unwrap(), read(source).unwrap());
}

#[rstest]
fn arrays_and_tables_of_any_type_give_one_model(
    #[values("fortran-big-endian.npz", "packed-half.npz", "integers.parquet", "dictionary.parquet", "strings.parquet")]
    name: &str,
) {
    let mdp = read(name).unwrap().mdp;
    assert_eq!(*mdp.to_dense().probabilities, [0.25, 0.75, 0.0, 1.0, 1.0, 0.0, 0.5, 0.5]);
    assert_eq!(mdp.rewards(), [1.0, 2.0, -3.0, 4.0]);
}

#[rstest]
#[case("action-first.npz", "A×S×S")]
#[case("pickled.npz", "pickled")]
#[case("declares-too-much.npz", "limit")]
#[case("future.npz", "upgrade")]
fn refusals(#[case] name: &str, #[case] cause: &str) {
    let message = read(name).unwrap_err().to_string();
    assert!(message.contains(name) && message.contains(cause), "{message}");
}
