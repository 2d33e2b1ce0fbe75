// An editor on the official SDK, which takes a repair through a denial, a cancellation and a reload.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";

import { PROTOCOL_VERSION, client, ndJsonStream } from "@agentclientprotocol/sdk";

const [program, ...flags] = process.argv.slice(2);
const place = { cwd: process.cwd(), mcpServers: [] };

// `decide` gets each request for permission, and gives the kind of option to pick.
async function connected(decide, work) {
  const child = spawn(program, flags, { stdio: ["pipe", "pipe", "inherit"] });
  const updates = [];
  let cancel;
  await client({ name: "test" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", async ({ params }) => {
      const kind = decide(params);
      if (kind === "cancel") {
        await cancel(params.sessionId);
        return { outcome: { outcome: "cancelled" } };
      }
      return { outcome: { outcome: "selected", optionId: params.options.find((it) => it.kind === kind).optionId } };
    })
    .connectWith(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
      cancel = (sessionId) => agent.notify("session/cancel", { sessionId });
      const hello = await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
      assert.equal(hello.protocolVersion, 1);
      const say = async (sessionId, text) =>
        (await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).stopReason;
      await work(agent, say);
    });
  child.stdin.end();
  assert.deepEqual(await once(child, "exit"), [0, null]);
  const of = (kind) => updates.filter((it) => it.sessionUpdate === kind);
  return { of, text: (kind) => of(kind).map((it) => it.content.text) };
}

let id;
const answers = ["reject_once", "cancel"];
const first = await connected(
  () => answers.shift(),
  async (agent, say) => {
    const session = await agent.request("session/new", place);
    id = session.sessionId;
    assert.equal(session.modes.currentModeId, "ask");
    assert.equal(await say(id, "mend add"), "end_turn");
    assert.equal(await say(id, "keep the tests"), "cancelled");
  },
);
assert.deepEqual(first.text("agent_thought_chunk").join(""), "It subtracts.");
assert.match(first.text("agent_message_chunk").join(""), /I will look\.[^]*the user said no/);
assert.ok(first.of("available_commands_update")[0].availableCommands.some((it) => it.name === "undo"));
assert.deepEqual(first.of("tool_call")[0].locations, [{ path: `${place.cwd}/calc.py` }]);

const asked = [];
const second = await connected(
  (request) => asked.push(request.toolCall) && "allow_always",
  async (agent, say) => {
    assert.deepEqual((await agent.request("session/list", { cwd: place.cwd })).sessions.map((it) => it.sessionId), [id]);
    await agent.request("session/load", { ...place, sessionId: id });
    assert.equal(await say(id, "go on"), "end_turn");
  },
);
assert.deepEqual(second.text("user_message_chunk"), ["mend add", "keep the tests"]);
assert.equal(asked.length, 1);
assert.deepEqual(asked[0].locations, [{ path: `${place.cwd}/calc.py`, line: 2 }]);
assert.match(asked[0].content[0].oldText, /^def add\(a, b\):\n {4}return a - b\n/);
assert.match(asked[0].content[0].newText, /^def add\(a, b\):\n {4}return a \+ b\n/);
assert.deepEqual(second.of("plan").at(-1).entries.map((it) => it.status), ["completed", "in_progress"]);
assert.match(second.text("agent_message_chunk").join(""), /Succeeded, proven: 2 tests passed, and 1 shows the change/);
console.log(id);
