#!/usr/bin/env bash
# Installs what the SDKs' tests and the release gates use.
set -euo pipefail
cd "$(dirname "$0")/../.."

directory=$HOME/.cache/probatum-gate-tools
mkdir -p "$directory"
python3 -m venv "$directory/python"
"$directory/python/bin/pip" install --quiet --disable-pip-version-check \
  datamodel-code-generator==0.117.0 maturin==1.17.1 mkdocs==1.6.1 mypy==2.5.0 pydantic==2.14.4 pytest==9.2.0 \
  ruff==0.17.8 twine==7.0.0 uv==0.14.0
[ sdk/typescript/node_modules/.package-lock.json -nt sdk/typescript/package-lock.json ] ||
  npm ci --prefix sdk/typescript --no-audit --no-fund --ignore-scripts
# llvm-tools must be of the LLVM that the Rust toolchain has.
[ -x "$directory/programs/bin/llvm-cov" ] ||
  micromamba create --quiet --yes --prefix "$directory/programs" --override-channels --channel conda-forge \
    actionlint=1.7.12 cargo-deny=0.19.0 llvm-tools=22.1.2
