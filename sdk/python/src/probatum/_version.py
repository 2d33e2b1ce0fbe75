# Made by `cargo xtask generate` from the Rust source. Do not edit.

PROTOCOL = 1
VERSION = "0.2.0"
