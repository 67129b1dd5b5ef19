#!/usr/bin/env bash
# The body of action.yml: runs `pawl verify`, and gives its verdict to GitHub Actions.
set -euo pipefail

case $FAIL_ON in suspect | fail) ;; *) echo "::error::fail-on must be suspect or fail." && exit 2 ;; esac

arguments=(--markdown --head=HEAD "--sandbox=$SANDBOX")
if [ -n "$BASE" ]; then
    arguments+=("--base=$BASE")
elif [ "$GITHUB_EVENT_NAME" = pull_request ] && [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ] &&
    git rev-parse -q --verify HEAD^2 >/dev/null; then
    # The head is GitHub's trial merge. Its first parent is the base branch as it is now.
    arguments+=(--base=HEAD~)
elif git cat-file -e "$EVENT_BASE^{commit}" 2>/dev/null; then
    arguments+=("--base=$EVENT_BASE...")
elif [ -n "${EVENT_BASE//0/}" ] || [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    echo "::error::The checkout lacks the base. Give actions/checkout 'fetch-depth: 0', or give this action a base."
    exit 2
fi
[ -z "$REQUIRE" ] || arguments+=("--require=$REQUIRE")
while IFS=$'\r' read -r line; do [ -z "${line// /}" ] || arguments+=("--check=$line"); done <<<"$CHECKS"
while IFS=$'\r' read -r line; do [ -z "${line// /}" ] || arguments+=("--allow-test-changes=$line"); done <<<"$ALLOWED"

report=$(mktemp "$RUNNER_TEMP/verdict-XXXXXX")
sarif="$report.sarif"
# Progress quotes the checks' output, which must not be taken for workflow commands.
pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$pause"
status=0
"$PAWL" verify "${arguments[@]}" "--sarif=$sarif" 2>&1 >"$report" || status=$?
tee -a "$GITHUB_STEP_SUMMARY" <"$report"
echo "::$pause::"
[ ! -f "$sarif" ] || "$(dirname "$PAWL")/python" -I "$(dirname "$0")/annotate_in_actions.py" "$sarif"

verdict=$(sed -n '1s/^## Pawlwork: //p' "$report")
printf 'verdict=%s\nreport=%s\nsarif=%s\n' "$verdict" "$report" "$sarif" >>"$GITHUB_OUTPUT"
if [ "$status" = 3 ] && [ "$FAIL_ON" = fail ]; then
    echo "::warning::Pawlwork's verdict is suspect. A person must read the job's summary."
    exit 0
fi
exit "$status"
