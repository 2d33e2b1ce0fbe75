#!/usr/bin/env bash
# Installs the servers that the tests of `eval --temporal` start: Temporal's, and SeaweedFS for S3.
set -euo pipefail

directory=$HOME/.cache/probatum-temporal-servers
[ -x "$directory/bin/temporal" ] ||
  micromamba create --quiet --yes --prefix "$directory" --override-channels --channel conda-forge \
    temporalio-cli=1.7.0 seaweedfs=4.18
