# shellcheck shell=bash
set_up() {
  pyproject ''
  printf '[[index]]\nurl = "%s/simple"\ndefault = true\n' "$REGISTRY" | write ~/.config/uv/uv.toml
  uv sync
}
reinstall() { rm -r .venv && uv sync && uv run python -c 'import calc'; }
add() { uv add fresh; }
run_tests() { uv sync && uv run python -m unittest; }
