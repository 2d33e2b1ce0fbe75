turns:
  - calls: [{tool: write, arguments: {path: draft.txt, content: "signed\n"}}]
  - calls: [{tool: bash, arguments: {command: "cat draft.txt >> letter.txt"}}]
  - text: The letter is signed.
