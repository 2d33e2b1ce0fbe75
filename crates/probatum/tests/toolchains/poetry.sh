# shellcheck shell=bash
set_up() {
  pyproject "[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = 'own'\nurl = '$REGISTRY/simple'\n"
  poetry install
}
# Poetry asks its index even for what it has cached.
reinstall() { poetry install && poetry run python -c 'import calc'; }
add() { poetry run pip uninstall --yes early && poetry add fresh; }
run_tests() { poetry install && poetry run python -m unittest; }
