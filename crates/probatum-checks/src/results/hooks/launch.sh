#!/usr/bin/env bash
# Starts a check with the hooks added to whatever environment it inherits. It also stands in on PATH for the programs
# below, which is how it reaches a runner behind make or a script, and outlasts `PYTHONPATH=src pytest`.
hooks=${0%/*}
if [[ $hooks == */bin ]]; then
  hooks=${hooks%/bin}
  set -- "${0##*/}" "$@"
else
  export PROBATUM_REPORT=$hooks/report
  # With any of these, bun takes its reader for an agent, and names only the tests that fail.
  unset AGENT CLAUDECODE REPL_ID
  if [[ -s $hooks/stale ]]; then xargs -0 rm -f -- <"$hooks/stale"; fi
  for link in "$hooks"/spare/*; do
    if type -P "${link##*/}" >/dev/null; then found+=("$link"); fi
  done
  # A check that sets PYTHONPATH itself may start a Python that is not on PATH.
  export PROBATUM_PYTHON=$hooks/python
  case ${1##*/} in
    env) set -- "${@/#PYTHONPATH=/PYTHONPATH=$PROBATUM_PYTHON:}" ;;
    sh | bash) [[ ${2-} == -*c ]] && set -- "$1" "$2" "${3//PYTHONPATH=/PYTHONPATH=\$PROBATUM_PYTHON:}" "${@:4}" ;;
  esac
  if [[ -d $hooks/bin && ${found-} ]] && mv "${found[@]}" "$hooks/bin"; then PATH=$hooks/bin:$PATH; fi
fi
program=${1##*/}
if [[ -e $hooks/bin/$program ]]; then PATH=${PATH//"$hooks/bin:"/}; fi
report=${PROBATUM_REPORT-}
# A runner takes the variable away from its tests, so that a runner which they start is left alone.
[[ $report ]] || exec -- "$@"

[[ ${PYTHONPATH-} == "$hooks/python"* ]] || export PYTHONPATH=$hooks/python${PYTHONPATH:+:$PYTHONPATH}
[[ ${NODE_OPTIONS-} == *"$hooks/node.cjs"* ]] ||
  export NODE_OPTIONS="--require \"$hooks/node.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}"

cargo_test() {
  local word command='' args=() go_on=--no-fail-fast
  for word; do
    case $word in
      --no-run | --list | --message-format* | -h | --help) return ;;
      --no-fail-fast | --nff | --fail-fast | --ff | --max-fail*) go_on= ;;
    esac
  done
  args=("$1")
  for word in "${@:2}"; do
    [[ $word == -q || $word == --quiet ]] && continue
    args+=("$word")
    case $command:$word in
      :test | :t | nextest:run | nextest:r) command=found args+=(${go_on:+"$go_on"}) ;;
      :nextest) command=nextest ;;
      found:* | *:[-+]*) ;;
      *) return ;;
    esac
  done
  [[ $command == found ]] || return
  if [[ -s $hooks/selected ]] && ! grep -q '(doctest' "$hooks/selected"; then
    [[ " ${args[*]} " == *' -- '* ]] || args+=(--)
    while IFS= read -r word; do args+=("$word"); done < <(cut -f2 "$hooks/selected")
  fi
  printf 'cargo test\tlogged\n' >>"$report"
  unset PROBATUM_REPORT
  # Cargo names a target on one stream, and its tests on the other.
  CARGO_TERM_QUIET=false NEXTEST_STATUS_LEVEL=skip exec -- "${args[@]}" 2>&1
}

go_test() {
  local word args=("$1" test -json "${@:3}") show=(awk -f "$hooks/go.awk") status
  [[ ${2-} == test ]] || return
  for word in "${@:3}"; do
    case ${word/#--/-} in
      -args) break ;;
      -c | -n | -h | -help | -list* | -bench | -bench=* | -C | -C=*) return ;;
      -json | -json=true) args=("$@") show=(cat) ;;
      -v | -v=true) [[ ${show[0]} == cat ]] || show=(awk -v verbose=1 -f "$hooks/go.awk") ;;
    esac
  done
  if [[ -s $hooks/selected ]]; then
    args=("$1" test "-run=^($(cut -f2 "$hooks/selected" | cut -d/ -f1 | paste -sd '|' -))\$" "${args[@]:2}")
  fi
  printf 'go test\tbegin\n' >>"$report"
  unset PROBATUM_REPORT
  "${args[@]}" | tee -a "$hooks/go.json" | "${show[@]}"
  status=${PIPESTATUS[0]}
  printf 'go test\tend\n' >>"$report"
  exit "$status"
}

case $program in
  cargo) cargo_test "$@" ;;
  go) go_test "$@" ;;
esac
exec -- "$@"
