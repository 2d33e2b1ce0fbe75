#!/bin/sh
# Fills DIR with what users store, for tests/it/storage/fixtures.rs to open: a state directory with a finished run, a
# paused run and a token; a proof; and an evaluation's report.
# The model is scripted. Never remake a fixture that was released: add another beside it.
set -eu

if [ $# -ne 2 ]; then
    echo "usage: $0 PROBATUM_BINARY DIR" >&2
    exit 64
fi
if [ -e "$2" ]; then
    echo "$2 exists, and a fixture is never overwritten: name a new directory" >&2
    exit 64
fi
mkdir -p -- "$(dirname -- "$2")"
fixture=$(cd -- "$(dirname -- "$2")" && pwd)/$(basename -- "$2")

# The record names the paths that it was made under, so they say nothing of this machine.
root=/tmp/probatum-fixture
umask 022
mkdir "$root"
trap 'rm -rf "$root"' EXIT
mkdir "$root/home" "$root/tmp" "$root/project" "$root/project/notes"
cp -- "$1" "$root/probatum"
cd "$root/project"
echo hello >greeting.txt
echo obsolete >notes/old.txt

cat >../finished.yaml <<'END'
turns:
  - calls:
      - {tool: plan, arguments: {steps: [Greet the world], done_when: [The check passes], durable: true}}
      - {tool: read, arguments: {path: greeting.txt}}
  - calls: [{tool: edit, arguments: {path: greeting.txt, old_text: hello, new_text: hello world}}]
  - calls: [{tool: bash, arguments: {command: "rm -v notes/old.txt; echo fresh > notes/new.txt"}}]
  - text: The world is greeted.
END
cat >../paused.yaml <<'END'
turns:
  - calls: [{tool: write, arguments: {path: draft.txt, content: "signed\n"}}]
  - calls: [{tool: bash, arguments: {command: "cat draft.txt >> letter.txt"}}]
  - text: The letter is signed.
END

probatum() {
    env -i PATH=/usr/bin:/bin HOME="$root/home" TMPDIR="$root/tmp" PROBATUM_HOME="$root/state" \
        "$root/probatum" "$@" </dev/null
}
probatum run "Greet the world." --model scripted/../finished.yaml --permission full --check "grep -q world greeting.txt"
probatum export last -o ../proof.json
probatum access token stored >/dev/null
status=0
probatum run "Sign the letter." --model scripted/../paused.yaml --permission assisted --check "grep -q signed letter.txt" || status=$?
if [ "$status" -ne 2 ]; then
    echo "the second run exited with $status, and did not pause" >&2
    exit 1
fi

# The evaluation's own run is not kept.
mv ../state ../kept
echo '{turns: [{text: Hello.}]}' >../hello.yaml
echo '{schemaVersion: 1, scenarios: [{id: greets, input: Say hello.}]}' >../scenarios.yaml
probatum eval ../scenarios.yaml --model scripted/../hello.yaml --json >../report.json

cd "$root"
rm -r state
mv kept state
rm -rf state/turns state/packages state/sandbox.json
find state -name '*.lock' -delete
find state -type d -empty -delete
mkdir "$fixture"
cp -R state project paused.yaml proof.json report.json "$fixture"
chmod -R go+rX "$fixture"
