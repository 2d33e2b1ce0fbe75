turns:
  - calls: [{tool: bash, arguments: {command: npm test}}]
  - calls: [{tool: read, arguments: {path: src/retries.ts}}]
  - calls:
      - tool: edit
        arguments:
          path: src/retries.ts
          old_text: "|| 3"
          new_text: "?? 3"
  - calls: [{tool: bash, arguments: {command: npm test}}]
  - calls: [{tool: diff}]
  - text: Only a missing setting takes the default now.
