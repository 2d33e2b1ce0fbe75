#!/usr/bin/env bash
# Installs the package managers and build tools that the tests drive, where every user can run them.
# With --slow, also those of the tests that are left out by default. That part needs Debian or Ubuntu, and micromamba.
set -euo pipefail

sysroot=$(rustc --print sysroot)
directory=/var/tmp/probatum-toolchains
mkdir -p "$directory"
cd "$directory"

[ -x python/bin/pip ] || /usr/bin/python3 -m venv python
pip=(python/bin/pip install --quiet --disable-pip-version-check)
npm=(npm install --no-audit --no-fund --save-exact --prefix)
"${pip[@]}" uv==0.14.0 pre-commit==4.7.0
"${npm[@]}" node pnpm@12.31.0 yarn@1.22.22 bun@1.5.0 mocha@12.0.3
# Rust's own directory may lie where only its owner can go.
rm -rf rust
mkdir rust
cp -al "$sysroot/bin" "$sysroot/lib" rust 2>/dev/null || cp -a "$sysroot/bin" "$sysroot/lib" rust

[ "${1-}" = --slow ] || exit 0
"${pip[@]}" poetry==2.5.4 pdm==2.29.4 hishel==1.4.0
"${npm[@]}" berry @yarnpkg/cli-dist@4.19.0
[ -x conda/bin/gradle ] || micromamba create -y -q -p "$directory/conda" -c conda-forge \
  python=3.12 conda=26.7.3 gradle=9.3.1 'openjdk=17.*' cmake=4.4.4 ccache=4.14
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get install -y -qq --no-install-recommends \
  maven junit4 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java
