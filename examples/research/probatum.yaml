provider: {id: scripted, model: scripts/researcher.yaml}
agents:
  researcher:
    systemPrompt: Answer from the files under notes/. Write answer.md, and name the source of each claim.
    tools: [{id: grep}, {id: read}, {id: write}]
permissions:
  network: deny
  allow: ["write(./answer.md)"]
runtime: {maxTurns: 6, maxToolCalls: 10, runTimeoutMs: 120000}
outputs: [answer.md]
checks:
  - {name: names a source, command: [grep, -q, notes/, answer.md]}
