turns:
  - calls: [{tool: bash, arguments: {command: cargo test}}]
  - calls: [{tool: read, arguments: {path: src/lib.rs}}]
  - calls:
      - tool: edit
        arguments:
          path: src/lib.rs
          old_text: "last.1 = end"
          new_text: "last.1 = last.1.max(end)"
  - calls: [{tool: bash, arguments: {command: cargo test}}]
  - calls: [{tool: diff}]
  - text: A merged range now keeps the later end.
