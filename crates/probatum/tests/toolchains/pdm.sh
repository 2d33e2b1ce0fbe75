# shellcheck shell=bash
set_up() {
  pyproject "[tool.pdm]\ndistribution = false\n[[tool.pdm.source]]\nname = 'pypi'\nurl = '$REGISTRY/simple'\n"
  pdm config check_update false
  pdm install
}
# PDM asks its index even for what it has cached.
reinstall() { pdm install && pdm run python -c 'import calc'; }
add() { pdm add fresh; }
run_tests() { pdm install && pdm run python -m unittest; }
