#!/usr/bin/env bash
# Type-checks and lints the product and xtask for macOS and Windows, on Linux. Nothing is linked or run. The toolchain comes from
# conda-forge where there is micromamba, and else from rustup. Arguments go to cargo.
set -euo pipefail
cd "$(dirname "$0")/.."

targets=(aarch64-apple-darwin x86_64-pc-windows-msvc)
if command -v micromamba >/dev/null; then
  version=1.96.0
  toolchain=$HOME/.cache/probatum-rust-$version-platforms
  packages=(rust "${targets[@]/#/rust-std-}")
  [ -d "$toolchain/lib/rustlib/${targets[-1]}" ] ||
    micromamba create --quiet --yes --prefix "$toolchain" --channel conda-forge "${packages[@]/%/=$version}"
  PATH=$toolchain/bin:$PATH
else
  rustup component add clippy
  rustup target add "${targets[@]}"
fi

# The build scripts of C libraries want a compiler and an archiver for each target. Empty files satisfy them.
out=$PWD/target/platforms
mkdir -p "$out"
cat >"$out/no-cc" <<'STUB'
#!/bin/sh
for argument; do
  case $argument in
    -out:*) : >"${argument#-out:}" ;;
    /*.a) : >"$argument" ;;
  esac
done
STUB
chmod +x "$out/no-cc"
for target in "${targets[@]//-/_}"; do
  export "CC_$target=$out/no-cc" "AR_$target=$out/no-cc"
done

# One call, so that both targets share the build scripts and the procedural macros.
CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false \
  cargo clippy --locked --package probatum --package xtask \
  "${targets[@]/#/--target=}" --target-dir "$out" "$@" -- --deny warnings
