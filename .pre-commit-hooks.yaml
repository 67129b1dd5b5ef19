- id: pawl-verify
  name: pawl verify
  description: Judges what is pushed against the default branch, test by test.
  language: python
  entry: sh -c 'exec pawl verify "--head=${PRE_COMMIT_TO_REF:-HEAD}" "$@"' pawl
  stages: [pre-push]
  pass_filenames: false
  always_run: true
