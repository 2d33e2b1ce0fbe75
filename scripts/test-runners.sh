#!/usr/bin/env bash
# Installs the other projects' programs that the tests use: jest, vitest and nextest, whose results are read;
# securesystemslib, which judges a proof's signature; and pre-commit.
set -euo pipefail

directory=$HOME/.cache/probatum-test-runners
mkdir -p "$directory"
npm install --prefix "$directory" --no-audit --no-fund --ignore-scripts --save-exact jest@30.5.2 vitest@4.1.12
python3 -m venv "$directory/dsse"
"$directory/dsse/bin/pip" install --quiet --disable-pip-version-check 'securesystemslib[crypto]==1.6.0' pre-commit==4.7.0
command -v cargo-nextest >/dev/null || cargo install --locked cargo-nextest@0.9.143
