turns:
  - calls: [{tool: bash, arguments: {command: cargo test}}]
  - calls: [{tool: read, arguments: {path: src/lib.rs}}]
  - calls:
      - tool: edit
        arguments:
          path: src/lib.rs
          old_text: "&text[..most.min(text.len())]"
          new_text: "text.char_indices().nth(most).map_or(text, |(end, _)| &text[..end])"
  - calls: [{tool: bash, arguments: {command: cargo test}}]
  - calls: [{tool: diff}]
  - text: clip now counts characters, not bytes.
