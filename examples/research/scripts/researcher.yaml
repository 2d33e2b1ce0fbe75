turns:
  - calls: [{tool: grep, arguments: {pattern: backups, path: notes, ignore_case: true}}]
  - calls:
      - {tool: read, arguments: {path: notes/2024-storage.md}}
      - {tool: read, arguments: {path: notes/2025-costs.md}}
  - calls:
      - tool: write
        arguments:
          path: answer.md
          content: |
            Backups are kept for 30 days (notes/2025-costs.md). The 90 days of notes/2024-storage.md no longer hold.
  - text: 30 days. The sources are in answer.md.
