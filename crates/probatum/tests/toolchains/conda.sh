# shellcheck shell=bash
set_up() {
  python_project
  printf 'name: calc\ndependencies: [early]\n' >environment.yml
  printf 'channels: [%s/conda]\nnumber_channel_notices: 0\nrepodata_use_shards: false\n' "$REGISTRY" >~/.condarc
  conda create --yes --name calc early
  # The channel has no Python of its own.
  python3 -m venv --without-pip ~/.conda/envs/calc
}
reinstall() {
  # shellcheck disable=SC2046
  conda create --yes --prefix "$TMPDIR/again" $(grep -o 'early\|fresh' environment.yml) &&
    conda run --name calc python -c 'import calc'
}
add() { sed -i 's/early/early, fresh/' environment.yml && reinstall; }
run_tests() { conda install --yes --name calc fresh && conda run --name calc python -m unittest; }
