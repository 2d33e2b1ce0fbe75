#!/usr/bin/env bash
# Builds Probatum for the Action, unless the cache has brought it. It works here, so the pull request cannot choose the compiler.
set -euo pipefail
cd "$(dirname "$0")/../.."

root=$RUNNER_TEMP/probatum-build
[ -x "$root/bin/probatum" ] || cargo install --locked --root "$root" --path crates/probatum
