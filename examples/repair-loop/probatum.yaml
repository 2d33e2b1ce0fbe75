provider: {id: scripted, model: scripts/coder.yaml}
permissions: {mode: assisted}
checks:
  - {name: tests, command: [python3, -m, unittest]}
loop:
  execute: {input: "{{prompt}}"}
  verify: {checks: true}
  repair:
    input: |
      {{prompt}}
      Attempt {{repairs}} did not pass:
      {{verification}}
  maxRepairs: 2
