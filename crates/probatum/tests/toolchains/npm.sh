# shellcheck shell=bash
set_up() { node_project mocha '' && npm install; }
reinstall() { rm -r node_modules && npm ci; }
add() { npm install fresh; }
run_tests() { npm install && npm test; }
