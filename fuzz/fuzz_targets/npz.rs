//! Any arrays are read or refused. The input is names and contents with `@@` between them; they are packed here, since
//! a checksum would stop nearly every change.

#![no_main]

use std::io::Write;

use mdp_io::{Input, ReadOptions, load, read_policy};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::with_suffix(".npz").unwrap();
    let mut archive = zip::ZipWriter::new(file.as_file());
    let mut parts = Vec::new();
    let mut rest = bytes;
    while let Some(end) = rest.windows(2).position(|pair| pair == b"@@") {
        parts.push(&rest[..end]);
        rest = &rest[end + 2..];
    }
    for [name, content] in parts.as_chunks().0 {
        if archive.start_file(String::from_utf8_lossy(name), zip::write::SimpleFileOptions::default()).is_ok() {
            archive.write_all(content).unwrap();
        }
    }
    let (Ok(_), input) = (archive.finish(), Input::Path(file.path().to_owned())) else { return };
    if let Ok(dataset) = load(std::slice::from_ref(&input), &ReadOptions::default()) {
        let _ = (dataset.to_table(), dataset.logged_policy(), read_policy(&input, &dataset, &ReadOptions::default()));
        let _ = load(&[input.clone(), input], &ReadOptions::default());
    }
});
