turns:
  # The first attempt mends one test and breaks another.
  - calls: [{tool: read, arguments: {path: leap.py}}]
  - calls:
      - tool: edit
        arguments: {path: leap.py, old_text: "% 4 == 0", new_text: "% 4 == 0 and year % 100 != 0"}
  - text: Centuries are no longer leap years.
  # The repair.
  - calls:
      - tool: edit
        arguments: {path: leap.py, old_text: "year % 100 != 0", new_text: "(year % 100 != 0 or year % 400 == 0)"}
  - text: Centuries are leap years only if 400 divides them.
