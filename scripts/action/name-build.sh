#!/usr/bin/env bash
# Gives the Action's cache a key. `hashFiles` cannot reach the Action's own files.
set -euo pipefail
cd "$(dirname "$0")/../.."

hash=$(find Cargo.lock Cargo.toml crates -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
echo "hash=${hash%% *}" >>"$GITHUB_OUTPUT"
