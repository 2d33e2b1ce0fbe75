provider: {id: scripted, model: scripts/support.yaml}
agents:
  support:
    systemPrompt: You answer questions about orders. Look an order up before you speak of it.
    tools: [{id: lookup_order}]
    skills: [late-orders]
tools:
  - name: lookup_order
    description: An order's status, by its number.
    command: [python3, lookup_order.py]
    parameters:
      type: object
      properties: {number: {type: string}}
      required: [number]
      additionalProperties: false
    effect: {operations: [read], reversible: true}
