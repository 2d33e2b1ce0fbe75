#!/usr/bin/env bash
# Installs jest, vitest and nextest, against which the readers of test results are tested.
set -euo pipefail

directory=$HOME/.cache/probatum-test-runners
mkdir -p "$directory"
npm install --prefix "$directory" --no-audit --no-fund --ignore-scripts --save-exact jest@30.5.2 vitest@4.1.12
command -v cargo-nextest >/dev/null || cargo install --locked cargo-nextest
