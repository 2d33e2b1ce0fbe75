#!/usr/bin/env bash
# Type-checks the macOS backend on Linux. Nothing is linked or run. The toolchain comes from conda-forge where there is
# micromamba, and else from rustup.
set -euo pipefail
cd "$(dirname "$0")/.."

target=aarch64-apple-darwin
if command -v micromamba >/dev/null; then
  version=1.96.0
  toolchain=$HOME/.cache/probatum-rust-$version-$target
  [ -d "$toolchain/lib/rustlib/$target" ] ||
    micromamba create --quiet --yes --prefix "$toolchain" --channel conda-forge "rust=$version" "rust-std-$target=$version"
  PATH=$toolchain/bin:$PATH
else
  rustup target add $target
fi
cargo check --locked --package probatum-exec --target $target --target-dir target/macos
