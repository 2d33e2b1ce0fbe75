"""A simulated host, on the official Python client. Usage: play.py VERSION (URL | COMMAND...)"""

import asyncio
import os
import sys
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

VERSION, TARGET, *ARGUMENTS = sys.argv[1:]
TESTS = {"argv": ["python3", "-m", "unittest"]}
questions = []


async def approve(_context, params):
    questions.append(params.message)
    return ElicitResult(action="accept", content={"allow": "once"})


def connect():
    if TARGET.startswith("http://"):
        headers = {"Authorization": f"Bearer {os.environ['PROBATUM_TOKEN']}"}
        http = httpx2.AsyncClient(headers=headers, timeout=120)
        server = streamable_http_client(TARGET, http_client=http)
    else:
        server = StdioServerParameters(command=TARGET, args=ARGUMENTS, env=dict(os.environ))
    mode = "auto" if VERSION >= "2026" else "legacy"
    return Client(server, mode=mode, elicitation_callback=approve)


async def call(client, tool, arguments, fails=None):
    reply = await client.call_tool(tool, arguments)
    result = reply.structured_content
    assert (reply.is_error, result.get("error_kind")) == (bool(fails), fails), result
    assert reply.content[0].text.startswith("ok: ")
    return result


async def repair(client):
    assert client.protocol_version == VERSION
    assert "finish" in [tool.name for tool in (await client.list_tools()).tools]
    stray = {"instruction": "fix add", "path": "/nowhere"}
    refusal = await call(client, "work_on_project", stray, "invalid_selector")
    assert "list_projects" in refusal["message"] and "nowhere" not in refusal["message"]
    [project] = (await call(client, "list_projects", {}))["projects"]
    selector = {"instruction": "fix add", "project": project["project_ref"]}
    session = {"session_id": (await call(client, "work_on_project", selector))["session_id"]}

    async def do(tool, arguments, fails=None):
        return await call(client, tool, session | arguments, fails)

    await do("plan", {"steps": ["fix add"], "done_when": ["the tests pass"]})
    assert "test_add" in (await do("exec", TESTS, "command_failed"))["stderr"]
    job = await do("bash", {"command": "echo ran >> count; cat", "interactive": True})
    assert job["state"] == "pending"

    page = await do("read", {"path": "long.txt"})
    pages = [page["content"]]
    while "next" in page:
        page = await call(client, "read", page["next"])
        pages.append(page["content"])
    assert len(pages) > 1 and "".join(pages) == Path("long.txt").read_text()

    revision = (await do("read", {"path": "calc.py"}))["read_revision"]
    edit = {"path": "calc.py", "old_text": "a - b", "new_text": "a + b"}
    await do("edit", edit | {"expected_read_revision": revision + 1}, "stale_file_revision")
    await do("edit", edit | {"expected_read_revision": revision})
    assert "+    return a + b" in questions[-1]
    await do("exec", TESTS)
    assert "+    return a + b" in (await do("diff", {}))["diff"]
    return session, job["job_id"]


async def conclude(client, session, job):
    async def do(tool, arguments, fails=None):
        return await call(client, tool, session | arguments, fails)

    state = (await do("work_on_project", {"instruction": "go on"}))["state"]
    assert (state["instruction"], state["plan"]["steps"]) == ("fix add", ["fix add"])
    assert (state["jobs"][-1]["job_id"], state["jobs"][-1]["state"]) == (job, "pending")
    await do("job_input", {"job_id": job, "data": "the end", "close": True})
    assert (await do("job_wait", {"job_ids": [job]}))["jobs"][0]["stdout"] == "the end"

    claim = {"summary": "Fixed.", "outputs": ["report.txt"]}
    withheld = await do("finish", claim, "not_proven")
    assert withheld["task_outcome"]["blocking"] and withheld["task_outputs"]["missing_count"] == 1
    await do("write", {"path": "report.txt", "content": "add adds"})
    print((await do("finish", claim))["task_outcome"]["status"])


async def main():
    async with connect() as first:
        session, job = await repair(first)
    async with connect() as second:
        await conclude(second, session, job)


asyncio.run(main())
