#!/usr/bin/env bash
# Judges the checked-out pull request against its base. All that its author chose comes in variables, and stays quoted.
set -euo pipefail

if [ "$GITHUB_EVENT_NAME" != pull_request ] || [ -z "$BASE_BRANCH" ]; then
  echo "::error title=Probatum::This action judges a pull request, and holds no secret; run it on the event pull_request"
  exit 64
fi
probatum=${BINARY:-$RUNNER_TEMP/probatum-build/bin/probatum}
work=$(mktemp -d "$RUNNER_TEMP/probatum.XXXXXXXX")
export PROBATUM_HOME=$work/state

# A checkout has one commit by default, and the merge base lies further back.
base=refs/remotes/origin/$BASE_BRANCH
fetch=(git fetch --quiet --no-tags --no-recurse-submodules)
[ "$(git rev-parse --is-shallow-repository)" = false ] || fetch+=(--unshallow)
"${fetch[@]}" origin "+refs/heads/$BASE_BRANCH:$base" "$(git rev-parse HEAD)"

# What is on the base branch has passed its maintainers, so it needs no further trust.
git show "$base:./probatum.yaml" >"$work/probatum.yaml" 2>/dev/null || echo '{}' >"$work/probatum.yaml"
flags=(--base "$base" --head HEAD --config "$work/probatum.yaml" --format github)
[ "$REQUIRE_TEST" != true ] || flags+=(--require-test)
while IFS= read -r check; do
  check=${check%$'\r'}
  [[ -z ${check//[[:space:]]/} ]] || flags+=("--check=$check")
done <<<"$CHECKS"

judge() {
  status=0
  : >"$work/summary"
  GITHUB_STEP_SUMMARY=$work/summary "$probatum" check "${flags[@]}" >"$work/annotations" 2>"$work/complaint" || status=$?
}
judge
advice="A maintainer other than the author can accept this by adding the label \`$ACCEPT_LABEL\`. That holds for this commit alone."
# A label stays on through later pushes, so only the event of adding it counts.
if [ "$status" = 2 ] && [ "$EVENT_ACTION" = labeled ] && [ "$LABEL" = "$ACCEPT_LABEL" ] && [ "$SENDER" != "$AUTHOR" ]; then
  "$probatum" approve last >/dev/null
  judge
fi

cat "$work/annotations"
cat "$work/summary" >>"$GITHUB_STEP_SUMMARY"
[ "$status" != 2 ] || printf '\n%s\n' "$advice" >>"$GITHUB_STEP_SUMMARY"
if [ -s "$work/complaint" ]; then
  echo "::error title=Probatum::$(sed 's/%/%25/g' "$work/complaint" | tr '\r\n' '  ')"
fi
if "$probatum" export last -o "$work/proof.json" >/dev/null 2>&1; then
  verdict=$(sed -n '1s/^## \([A-Za-z]*\).*/\1/p' "$work/summary" | tr '[:upper:]' '[:lower:]')
  printf '%s\n' "verdict=$verdict" "proof=$work/proof.json" "artifact=probatum-proof-${work##*.}" >>"$GITHUB_OUTPUT"
fi
exit "$status"
