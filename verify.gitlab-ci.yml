# A GitLab job that judges a merge request against its base. docs/verify.md says how to include it.
pawl-verify:
  image: python:3.13 # Give the job an image that has Python 3.11 or later and your own toolchain.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - python3 -m venv /tmp/pawlwork
    - /tmp/pawlwork/bin/pip install -q "${PAWLWORK_SOURCE:?Set PAWLWORK_SOURCE to what pip is to install.}"
    # The target's commit is set only if the pipeline runs on a trial merge.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - /tmp/pawlwork/bin/pawl verify --base "$base" --head HEAD --sarif pawlwork.sarif
  artifacts:
    when: always
    paths: [pawlwork.sarif]
