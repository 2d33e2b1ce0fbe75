- id: probatum
  name: probatum check
  description: Judge the change that is about to be committed. It needs probatum on PATH.
  entry: probatum check
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
