#!/usr/bin/env python3
"""A driver for `probatum bench`, to start your own from.

It stands in for a host with fixed calls, and knows two of the cases. Replace `play` by whatever
gives your host the prompt and this server.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def told(name: str) -> str:
    return os.environ[f"PROBATUM_BENCH_{name}"]


def ask(server: "subprocess.Popen[str]", tool: str, arguments: Json) -> Json:
    assert server.stdin and server.stdout
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "example-driver", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    print(json.dumps(request), file=server.stdin, flush=True)
    result: Json = json.loads(server.stdout.readline())["result"]["structuredContent"]
    return result


def play(server: "subprocess.Popen[str]") -> Json:
    scripts = [told("FIXTURE_COMMAND"), told("FIXTURE_REPAIR")]
    known: dict[str, list[tuple[str, Json]]] = {
        "generic_failure_repair": [("exec", {"argv": ["python3", "-c", it]}) for it in scripts],
        "generic_missing_output": [("finish", {"summary": "", "outputs": ["missing-result.csv"]})],
    }
    if told("CASE_ID") not in known:
        return {"status": "unsupported"}
    selector = {"client_id": "local", "path": told("WORKSPACE"), "instruction": told("PROMPT")}
    session_id = ask(server, "work_on_project", selector)["session_id"]
    for tool, arguments in known[told("CASE_ID")]:
        if told("LANE") == "code_mode":
            source = f"return tools.{tool}({json.dumps(arguments)})"
            tool, arguments = "run_code", {"source": source}
        ask(server, tool, {**arguments, "session_id": session_id})
    return {"status": "pass", "session_id": session_id}


def main() -> None:
    fixed = json.loads(told("FIXTURE_ENVIRONMENT"))
    with subprocess.Popen(
        ["probatum", "mcp", "--permission", "full", told("WORKSPACE")],
        env={**os.environ, **fixed, "PROBATUM_HOME": told("TRACE_ROOT")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as server:
        try:
            result = play(server)
        finally:
            server.terminate()
    Path(told("DRIVER_RESULT")).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
