turns:
  - calls: [{tool: bash, arguments: {command: python3 -m unittest}}]
  - calls: [{tool: read, arguments: {path: pages.py}}]
  - calls:
      - tool: edit
        arguments:
          path: pages.py
          old_text: "items // per_page"
          new_text: "(items + per_page - 1) // per_page"
  - calls: [{tool: bash, arguments: {command: python3 -m unittest}}]
  - calls: [{tool: diff}]
  - text: The count now rounds up.
