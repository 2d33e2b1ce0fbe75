turns:
  - calls: [{tool: bash, arguments: {command: python3 -m unittest}}]
  - calls: [{tool: read, arguments: {path: tags.py}}]
  - calls:
      - tool: edit
        arguments:
          path: tags.py
          old_text: "    tags.append(tag)\n    return tags"
          new_text: "    return [*tags, tag]"
  - calls: [{tool: bash, arguments: {command: python3 -m unittest}}]
  - calls: [{tool: diff}]
  - text: tagged now builds a new list.
