# shellcheck shell=bash
set_up() { node_project 'bun test' "const { it } = require('bun:test');" && bun install; }
reinstall() { rm -r node_modules && bun install; }
add() { bun add fresh; }
run_tests() { bun install && bun test; }
