#!/usr/bin/env bash
# Builds the binary for Windows and for Arm Linux, and installs Wine and qemu, for `cargo xtask test --ignored emulated`.
# Needs Debian or Ubuntu on x86-64, and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get install -y -qq --no-install-recommends \
  wine wine64 gcc-mingw-w64-x86-64-win32 gcc-aarch64-linux-gnu libc6-dev-arm64-cross

# conda-forge has the standard library for these two targets only as source, so cargo builds that too.
version=1.96.0
toolchain=$HOME/.cache/probatum-rust-$version-emulated
[ -d "$toolchain/lib/rustlib/src" ] ||
  micromamba create --quiet --yes --prefix "$toolchain" --override-channels --channel conda-forge "rust=$version" "rust-src=$version"
export PATH=$toolchain/bin:$PATH RUSTC_BOOTSTRAP=1

windows=x86_64-pc-windows-gnu
arm=aarch64-unknown-linux-gnu
out=$PWD/target/emulated
mkdir -p "$out/startup"
for object in rsbegin rsend; do
  rustc --target $windows --emit=obj -o "$out/startup/$object.o" "$toolchain/lib/rustlib/src/rust/library/rtstartup/$object.rs"
done

export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS="-Lnative=$out/startup"
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false \
  cargo build -Zbuild-std --locked --package probatum --target $windows --target $arm --target-dir "$out"

export WINEPREFIX=$out/wine WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml=
[ -d "$WINEPREFIX" ] || wineboot --init
# Rust takes its random bytes from a library that Wine 8 lacks.
random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
[ -f "$random" ] || x86_64-w64-mingw32-gcc -shared -o "$random" -xc - <<'END'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T count) { return RtlGenRandom(bytes, count); }
END

# Debian 12's qemu is too old to run a job's supervisor.
[ -d "$out/qemu" ] || micromamba create --quiet --yes --prefix "$out/qemu" --override-channels --channel conda-forge qemu-execve-aarch64=10.2.2
mkdir -p "$out/arm-libraries"
ln -sfn /usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1 "$out/arm-libraries/"
ln -sfn /usr/aarch64-linux-gnu/lib "$out/arm-libraries/aarch64-linux-gnu"
