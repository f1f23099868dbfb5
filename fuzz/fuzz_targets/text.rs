//! Any text is read or refused, and a model that is read survives being written.

#![no_main]

use mdp_io::{Input, ReadOptions, Role, load, read_amounts, read_features, read_initial, read_policy, write_text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (input, options) = (Input::text("input", bytes), ReadOptions { keep_rows: true, ..ReadOptions::default() });
    let Ok(dataset) = load(std::slice::from_ref(&input), &options) else { return };
    let _ = load(&[input.clone(), input.clone()], &options);
    let _ = (read_policy(&input, &dataset, &options), read_initial(&input, &dataset, &options));
    let _ = (read_amounts(&input, &dataset, &options, Role::Weight), read_features(&input, &dataset, &options));
    let mut written = Vec::new();
    write_text(&dataset.to_table(), b',', &mut written).unwrap();
    let again = load(&[Input::text("output", written)], &options).unwrap();
    assert_eq!(again.mdp.branch_count(), dataset.mdp.branch_count());
    assert!(again.states.iter().all(|label| dataset.states.position(label).is_some()));
});
