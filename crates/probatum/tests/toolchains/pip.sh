# shellcheck shell=bash
set_up() {
  python_project
  echo early >requirements.txt
  printf '[global]\nindex-url = %s/simple\ndisable-pip-version-check = true\n' "$REGISTRY" | write ~/.config/pip/pip.conf
  python3 -m venv .venv
  .venv/bin/pip install -r requirements.txt
}
# pip asks its index even for what it has cached.
reinstall() { .venv/bin/pip install -r requirements.txt; }
add() { echo fresh >>requirements.txt && reinstall; }
run_tests() { reinstall && .venv/bin/python -m unittest; }
