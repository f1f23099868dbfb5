//! Any text map is built or refused.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = mdp_sim::Grid::from_map(text).and_then(|grid| grid.success(0.7).domain());
});
