turns:
  - calls: [{tool: read, arguments: {path: stock.py}}]
  - text: CLEAN
