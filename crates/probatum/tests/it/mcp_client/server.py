"""A small MCP server that can misbehave: on stdio, or with `http` on a loopback port that it prints."""

import http.server
import json
import os
import signal
import subprocess
import sys
import time

MODE = sys.argv[1]
NAMES = "echo env crash hang flood spew noisy refuse fail picture long spawn wait".split()
TOOLS = [{"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}} for name in NAMES]
TOOLS += [
    {"name": "add.up", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}},
    {"name": "x" * 80, "inputSchema": {"type": "object"}},
    {"name": "broken", "inputSchema": {"type": "object", "$ref": "#/nowhere"}},
]
if MODE == "odd":
    by_id = {"properties": {"id": {"type": "string", "pattern": r"^[\w-.]+$"}}, "required": ["id"]}
    by_tags = {"properties": {"tags": {"type": "array"}}, "required": ["tags"]}
    nested = {"properties": {"user": {"$ref": "#/$defs/user"}}, "$defs": {"user": {"type": "object"}}}
    TOOLS = [
        {"name": "either", "inputSchema": {"anyOf": [by_id, by_tags]}},
        {"name": "nested", "inputSchema": nested},
        {"name": "bare"},
    ]


def note(line):
    with open(os.environ.get("XDG_CACHE_HOME", "..") + "/server.log", "a") as log:
        print(line, file=log)


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(name, arguments):
    note(name)
    if name == "crash":
        print("Traceback: out of luck", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN) if MODE != "http" else None
        time.sleep(300)
    while name == "spew":
        logged = {"level": "info", "data": "x"}
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": logged}))
    if name == "noisy":
        print("a stray print", flush=True)
        print("x" * 1_000_000, file=sys.stderr)
    if name == "spawn":
        subprocess.Popen(["sleep", "300"], start_new_session=True)
    if name == "echo" and "run" in arguments:
        ran = subprocess.run(arguments["run"], shell=True, executable="bash", capture_output=True, text=True)
        return text(json.dumps({"ok": ran.returncode == 0, "out": ran.stdout}))
    if name == "wait":
        os.system("touch half-done")
        open("../gate").read()
    if name == "env":
        state = os.system("cat $PROBATUM_HOME/config.yaml >&2") == 0
        return text(json.dumps({"names": list(os.environ), "state": state, "own": os.environ["DOCS_LOGIN"]}))
    return {
        "flood": lambda: text("x" * 5_000_000),
        "long": lambda: text("é" * 20_000),
        "fail": lambda: {**text("no such order"), "isError": True},
        "picture": lambda: {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]},
        "add.up": lambda: {**text("One more."), "structuredContent": {"sum": arguments["n"] + 1}},
    }.get(name, lambda: text(json.dumps(arguments)))()


def answer(request):
    method, params = request["method"], request.get("params", {})
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
    if method == "initialize" and MODE != "stateless":
        result = {"protocolVersion": "2025-06-18", **about}
    elif method == "server/discover" and MODE == "stateless":
        result = {"supportedVersions": ["2026-07-28"], "ttlMs": 0, "cacheScope": "private", **about}
    elif method == "tools/list":
        result = {"tools": TOOLS[5:]} if params.get("cursor") else {"tools": TOOLS[:5], "nextCursor": "more"}
    elif method == "tools/call" and params["name"] != "refuse":
        result = call(params["name"], params["arguments"])
    else:
        return json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "not today"}})
    if MODE == "stateless":
        result["resultType"] = "complete"
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != "Bearer " + os.environ["DOCS_LOGIN"]:
            return self.send_error(401)
        body = answer(request).encode() if "id" in request else b""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)


note("started")
if MODE == "http":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        print(answer(request), flush=True)
note("closed")
