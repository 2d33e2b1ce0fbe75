#!/usr/bin/env bash
# Installs the other projects' programs that the tests use: jest, vitest and nextest, whose results are read;
# securesystemslib and cosign, which judge a proof's signature; pre-commit; and the providers' SDKs, whose types judge
# our requests.
set -euo pipefail

directory=$HOME/.cache/probatum-test-runners
mkdir -p "$directory"
npm install --prefix "$directory" --no-audit --no-fund --ignore-scripts --save-exact jest@30.5.2 vitest@4.1.12
python3 -m venv "$directory/dsse"
"$directory/dsse/bin/pip" install --quiet --disable-pip-version-check 'securesystemslib[crypto]==1.6.0' pre-commit==4.7.0
python3 -m venv "$directory/sdks"
"$directory/sdks/bin/pip" install --quiet --disable-pip-version-check anthropic==2.25.0 openai==3.76.1 google-genai==3.12.0
command -v cargo-nextest >/dev/null || cargo install --locked cargo-nextest@0.9.143
[ -x "$directory/cosign/bin/cosign" ] ||
  micromamba create --quiet --yes --prefix "$directory/cosign" --override-channels --channel conda-forge cosign=3.0.4
