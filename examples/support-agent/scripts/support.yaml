turns:
  - calls: [{tool: lookup_order, arguments: {number: "1002"}}]
  - calls: [{tool: skill, arguments: {name: late-orders}}]
  - text: Order 1002 is in transit, and four days late. We can refund the postage.
