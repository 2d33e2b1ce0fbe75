provider: {id: scripted, model: scripts/fixer.yaml}
permissions: {mode: assisted}
checks:
  - {name: tests, command: [python3, -m, unittest]}
agents:
  fixer:
    tools: [{id: read}, {id: edit}]
  logic:
    model: scripts/logic.yaml
    systemPrompt: Review for wrong results. Begin each finding with FAULT, or answer CLEAN.
    tools: [{id: read}, {id: grep}]
  naming:
    model: scripts/naming.yaml
    systemPrompt: Review for misleading names. Begin each finding with FAULT, or answer CLEAN.
    tools: [{id: read}, {id: grep}]
workflow:
  - id: reviews
    type: parallel
    saveAs: findings
    steps:
      - {id: logic, type: prompt, agent: logic, input: "{{prompt}}"}
      - {id: naming, type: prompt, agent: naming, input: "{{prompt}}"}
  - id: any-fault
    type: if
    condition: "{{findings}} contains FAULT"
    then:
      - {id: fix, type: prompt, agent: fixer, input: "Mend these, each with a test:\n{{findings}}"}
