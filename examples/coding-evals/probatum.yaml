provider: {id: scripted}
permissions: {mode: full, network: deny}
runtime: {maxTurns: 30, maxRepairs: 1, runTimeoutMs: 900000}
