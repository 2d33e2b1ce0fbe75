# shellcheck shell=bash
set_up() {
  node_project mocha ''
  printf 'registry "%s/npm/"\ndisable-self-update-check true\n' "$REGISTRY" >~/.yarnrc
  yarn install
}
reinstall() { rm -r node_modules && yarn install; }
add() { yarn add fresh; }
run_tests() { yarn install && yarn test; }
