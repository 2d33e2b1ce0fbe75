// Made by `cargo xtask generate` from the Rust source. Do not edit.

export const PROTOCOL = 1;
export const VERSION = "0.2.0";
