name: Pawlwork verify
description: Judges a pull request against its base, test by test, with no model.
branding:
  icon: check-circle
  color: green

inputs:
  checks:
    description: Shell commands that must pass, one a line. By default those of the base's pawl.toml, or detected.
    default: ""
  allow-test-changes:
    description: Globs of existing tests that may be changed or removed, one a line.
    default: ""
  require:
    description: no-worse, or green.
    default: ""
  base:
    description: The commit to compare with. By default the pull request's base, or the commit before a push.
    default: ""
  sandbox:
    description: auto, bubblewrap, landlock, seatbelt or none. On Linux, auto installs bubblewrap with sudo if need be.
    default: auto
  fail-on:
    description: The mildest verdict that fails the job. suspect, or fail.
    default: suspect
  python:
    description: A Python 3.11 or later for Pawlwork itself. It is not put on PATH.
    default: python3

outputs:
  verdict:
    description: pass, fail or suspect.
    value: ${{ steps.verify.outputs.verdict }}
  report:
    description: The path of the verdict as Markdown. It is also the job's summary.
    value: ${{ steps.verify.outputs.report }}
  sarif:
    description: The path of the findings as SARIF, for code scanning.
    value: ${{ steps.verify.outputs.sarif }}

runs:
  using: composite
  steps:
    - name: Set up the sandbox
      shell: bash
      env:
        SANDBOX: ${{ inputs.sandbox }}
      run: '"$GITHUB_ACTION_PATH/scripts/sandbox-in-actions.sh"'
    - name: Install Pawlwork
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        # Ubuntu 22.04's own Python is too old, but its runner has newer ones.
        for candidate in "$PYTHON" "$RUNNER_TOOL_CACHE"/Python/3.1[1-9].*/*/bin/python3 ""; do
          [ -n "$candidate" ] || { echo "::error::Pawlwork needs Python 3.11. Give this action 'python'."; exit 2; }
          "$candidate" -c 'import tomllib' 2>/dev/null && break
        done
        "$candidate" -m venv "$RUNNER_TEMP/pawlwork"
        "$RUNNER_TEMP/pawlwork/bin/pip" install -q -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - name: Verify
      id: verify
      shell: bash
      # Inputs reach the script as variables, so that none is ever read as shell code.
      env:
        CHECKS: ${{ inputs.checks }}
        ALLOWED: ${{ inputs.allow-test-changes }}
        REQUIRE: ${{ inputs.require }}
        BASE: ${{ inputs.base }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        SANDBOX: ${{ inputs.sandbox }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: PAWL="$RUNNER_TEMP/pawlwork/bin/pawl" "$GITHUB_ACTION_PATH/scripts/verify-in-actions.sh"
