turns:
  - calls: [{tool: bash, arguments: {command: npm test}}]
  - calls: [{tool: read, arguments: {path: src/median.ts}}]
  - calls:
      - tool: edit
        arguments:
          path: src/median.ts
          old_text: ".sort()"
          new_text: ".sort((a, b) => a - b)"
  - calls: [{tool: bash, arguments: {command: npm test}}]
  - calls: [{tool: diff}]
  - text: The values are now sorted as numbers.
