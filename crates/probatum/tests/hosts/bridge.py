"""Passes stateless MCP requests from standard input to a server. Usage: bridge.py URL TOKEN"""

import json
import sys
import threading
import urllib.request

URL, TOKEN = sys.argv[1:]


def pass_on(line):
    message = json.loads(line)
    headers = {
        "Authorization": f"Bearer {TOKEN}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": message["method"],
    }
    if "name" in message["params"]:
        headers["Mcp-Name"] = message["params"]["name"]
    with urllib.request.urlopen(urllib.request.Request(URL, line, headers)) as answer:
        sys.stdout.buffer.write(answer.read() + b"\n")
        sys.stdout.flush()


for line in sys.stdin.buffer:
    threading.Thread(target=pass_on, args=[line]).start()
