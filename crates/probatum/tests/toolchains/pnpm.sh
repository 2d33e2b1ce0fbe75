# shellcheck shell=bash
set_up() { node_project 'node --test' "const { it } = require('node:test');" && pnpm install; }
reinstall() { rm -r node_modules && pnpm install; }
add() { pnpm add fresh; }
run_tests() { pnpm install && pnpm add later && pnpm test; }
