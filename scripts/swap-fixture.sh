#!/bin/sh
# Fills DIR with a project and a state directory as version 0.1.0 left them when it was killed while the old code stood
# in for the new. tests/it/storage/fixtures.rs opens them. The model is scripted.
set -eu

if [ $# -ne 2 ] || [ -e "$2" ]; then
    echo "usage: $0 PROBATUM_0.1.0_BINARY NEW_DIR" >&2
    exit 64
fi
fixture=$(realpath -m -- "$2")

# The record names the paths that it was made under, so they say nothing of this machine.
root=/tmp/probatum-fixture
umask 022
mkdir "$root"
trap 'rm -rf "$root"' EXIT
mkdir "$root/home" "$root/tmp" "$root/project"
cp -- "$1" "$root/probatum"
cd "$root/project"
echo bad >state
mkfifo pipe
cat >../script.yaml <<'END'
turns:
  - calls: [{tool: bash, arguments: {command: "echo good > state; echo new > notes; mkdir tests; echo case > tests/new"}}]
  - text: Mended.
END

env -i PATH=/usr/bin:/bin HOME="$root/home" TMPDIR="$root/tmp" PROBATUM_HOME="$root/state" \
    "$root/probatum" run "Mend it." --model scripted/../script.yaml --permission full \
    --check "sh -c 'test -p pipe -a -f tests/new -a ! -f notes && cat pipe; grep -q good state'" </dev/null &
run=$!
exec 3>pipe
kill -KILL "$run"
wait "$run" || true
exec 3>&-
rm pipe

cd "$root"
python3 -c 'import sqlite3; sqlite3.connect("state/ledger.db").execute("PRAGMA wal_checkpoint(TRUNCATE)")'
rm -rf state/turns state/packages state/sandbox.json state/runs state/ledger.db-*
find state -name '*.lock' -delete
find state -type d -empty -delete
mkdir -p "$fixture"
cp -R state project script.yaml "$fixture"
chmod -R go+rX "$fixture"
