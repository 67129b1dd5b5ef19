# `pawl watch` for a team with no server. Copy this to .github/workflows/pawl.yml, and see docs/watch.md.
name: Pawlwork

on:
  issues:
    types: [labeled]
  issue_comment:
    types: [created]
  schedule:
    - cron: "*/15 * * * *" # For CI results, reviews and conflicts. It also keeps the cache alive.
  workflow_dispatch:

concurrency: pawlwork # Each job continues from the state that the one before it saved.
permissions:
  contents: read

jobs:
  watch:
    if: >-
      github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' ||
      github.event.label.name == 'pawl' || startsWith(github.event.comment.body, '/pawl')
    runs-on: ubuntu-latest
    timeout-minutes: 350
    env:
      PAWL_HOME: ${{ github.workspace }}/state
    steps:
      - name: Install Pawlwork and its sandbox
        env:
          SOURCE: ${{ vars.PAWLWORK_SOURCE }}
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
          pipx install "$SOURCE"
      # Add the steps that install your project's toolchain here.
      - uses: actions/cache/restore@v4
        with:
          path: state
          key: pawlwork-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: pawlwork-
      - name: Do what is waiting
        timeout-minutes: 330
        env:
          GH_TOKEN: ${{ secrets.PAWL_TOKEN }} # A push with the job's own token would start no CI.
          PAWL_MODEL: ${{ vars.PAWL_MODEL }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: pawl watch --once "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - if: always()
        run: pawl clean
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: state
          key: pawlwork-${{ github.run_id }}-${{ github.run_attempt }}
