#!/bin/sh
# Runs rustc with the coverage that libFuzzer steers by. A build script has no libFuzzer to link to.
case "$*" in *build_script_*) exec "$@" ;; esac
exec "$@" -Copt-level=1 -Cdebug-assertions -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
  -Cllvm-args=-sanitizer-coverage-trace-compares
