# The simulated model for the SDK examples in the docs. It mends the demo's project.
turns:
  - calls: [{tool: read, arguments: {path: bill.py}}]
  - calls:
      - tool: edit
        arguments:
          path: bill.py
          old_text: "share = cents // people\n    return [share] * people"
          new_text: "share, spare = divmod(cents, people)\n    return [share + 1] * spare + [share] * (people - spare)"
  - text: The spare cents are now handed out one by one.
  - text: Nothing more needs to change.
