#!/usr/bin/env bash
# Installs the agents that `cargo xtask bench-peers` measures beside Probatum.
set -euo pipefail

directory=$HOME/.cache/probatum-bench/peers
mkdir -p "$directory"
# pi needs a newer Node than Debian has.
[ -x "$directory/node/bin/node" ] ||
  micromamba create --quiet --yes --prefix "$directory/node" --override-channels --channel conda-forge nodejs=24
PATH=$directory/node/bin:$PATH npm install --prefix "$directory" --no-audit --no-fund --ignore-scripts --save-exact \
  @openai/codex@0.177.3 @earendil-works/pi-coding-agent@1.10.0
