"""The other tools' side of `cargo xtask bench`."""
