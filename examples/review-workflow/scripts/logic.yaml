turns:
  - calls: [{tool: read, arguments: {path: stock.py}}]
  - text: "FAULT stock.py:2 refuses an order for exactly what is in stock."
