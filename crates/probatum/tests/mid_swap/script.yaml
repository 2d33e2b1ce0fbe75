turns:
  - calls: [{tool: bash, arguments: {command: "echo good > state; echo new > notes; mkdir tests; echo case > tests/new"}}]
  - text: Mended.
