# shellcheck shell=bash
hooks() {
  git init -q "../registry/$1"
  (
    cd "../registry/$1" || exit
    echo "- {id: $1, name: $1, entry: hook.sh, language: script}" >.pre-commit-hooks.yaml
    printf '#!/bin/sh\necho %s has run\n' "$1" >hook.sh
    chmod +x hook.sh
    git add -A && git -c user.name=test -c user.email=test@example.com commit -qm hook && git tag v1 && git update-server-info
  )
}
uses() { echo "- {repo: '$REGISTRY/$1/.git', rev: v1, hooks: [{id: $1, verbose: true, always_run: true}]}"; }
set_up() {
  python_project
  echo 'NAME = "early"' >early.py
  hooks early && hooks fresh
  { echo repos: && uses early; } >.pre-commit-config.yaml
  git init -q
  pre-commit install --install-hooks
}
reinstall() { git add -A && git commit --allow-empty -m again 2>&1 | grep 'early has run'; }
add() { uses fresh >>.pre-commit-config.yaml && reinstall; }
run_tests() { reinstall && python3 -m unittest; }
