// A simulated host, on the official TypeScript client. Usage: play.mjs VERSION (URL | COMMAND...)

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [version, target, ...args] = process.argv.slice(2);
const tests = { argv: ["python3", "-m", "unittest"] };
const questions = [];

async function connect() {
  const client = new Client(
    { name: "typescript-host", version: "1" },
    {
      capabilities: { elicitation: { form: {} } },
      versionNegotiation: { mode: version >= "2026" ? "auto" : "legacy" },
    },
  );
  client.setRequestHandler("elicitation/create", ({ params }) => {
    questions.push(params.message);
    return { action: "accept", content: { allow: "once" } };
  });
  const headers = { Authorization: `Bearer ${process.env.PROBATUM_TOKEN}` };
  await client.connect(
    target.startsWith("http://")
      ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
      : new StdioClientTransport({ command: target, args, env: process.env }),
  );
  assert.equal(client.getNegotiatedProtocolVersion(), version);
  return client;
}

let client = await connect();

async function call(name, input, fails) {
  const { isError, structuredContent, content } = await client.callTool({ name, arguments: input });
  assert.deepEqual([isError, structuredContent.error_kind], [Boolean(fails), fails], content[0].text);
  return structuredContent;
}

assert((await client.listTools()).tools.some(({ name }) => name === "finish"));
const refusal = await call("work_on_project", { instruction: "fix add", path: "/nowhere" }, "invalid_selector");
assert.match(refusal.message, /list_projects/);
assert.doesNotMatch(refusal.message, /nowhere/);
const [{ project }] = (await call("list_projects", {})).projects;
const { session_id } = await call("work_on_project", { instruction: "fix add", project });
const work = (name, input, fails) => call(name, { session_id, ...input }, fails);

await work("plan", { steps: ["fix add"], done_when: ["the tests pass"] });
assert.match((await work("exec", tests, "command_failed")).stderr, /test_add/);
const { job_id, state: started } = await work("bash", { command: "echo ran >> count; cat", interactive: true });
assert.equal(started, "pending");

const pages = [await work("read", { path: "long.txt" })];
while (pages.at(-1).next) pages.push(await call("read", pages.at(-1).next));
assert(pages.length > 1);
assert.equal(pages.map(({ content }) => content).join(""), readFileSync("long.txt", "utf8"));

const { read_revision } = await work("read", { path: "calc.py" });
const edit = { path: "calc.py", old_text: "a - b", new_text: "a + b" };
await work("edit", { ...edit, expected_read_revision: read_revision + 1 }, "stale_file_revision");
await work("edit", { ...edit, expected_read_revision: read_revision });
assert.match(questions.at(-1), /\+ {4}return a \+ b/);
await work("exec", tests);
assert.match((await work("diff", {})).diff, /\+ {4}return a \+ b/);

await client.close();
client = await connect();

const { state } = await work("work_on_project", { instruction: "go on" });
assert.deepEqual([state.instruction, state.plan.steps], ["fix add", ["fix add"]]);
assert.deepEqual([state.jobs.at(-1).job_id, state.jobs.at(-1).state], [job_id, "pending"]);
await work("job_input", { job_id, data: "the end", close: true });
assert.equal((await work("job_wait", { job_ids: [job_id] })).jobs[0].stdout, "the end");

const claim = { summary: "Fixed.", outputs: ["report.txt"] };
const withheld = await work("finish", claim, "not_proven");
assert.deepEqual([withheld.task_outcome.blocking, withheld.task_outputs.missing_count], [true, 1]);
await work("write", { path: "report.txt", content: "add adds" });
console.log((await work("finish", claim)).task_outcome.status);
await client.close();
