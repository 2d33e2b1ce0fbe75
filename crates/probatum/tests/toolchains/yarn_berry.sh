# shellcheck shell=bash
set_up() {
  ln -s "$TOOLCHAINS/berry/node_modules/.bin/yarn" ../bin/yarn
  node_project 'node --test' "const { it } = require('node:test');"
  printf 'npmRegistryServer: %s/npm\nunsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\n' "$REGISTRY" >.yarnrc.yml
  yarn install
}
reinstall() { rm -r .yarn .pnp.cjs && yarn install; }
add() { yarn add fresh; }
run_tests() { yarn install && yarn test; }
