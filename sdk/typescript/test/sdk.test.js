import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { z } from "zod";

import { Probatum, tool } from "../dist/index.js";
import { World, endings, eventsOf } from "./world.js";

const WRITE = ["write", { path: "f", content: "new" }];
const never = () => new Promise(() => undefined);
const plain = (name, run, more) => tool({ name, description: "", parameters: z.object({}), effects: ["read"], run, ...more });

test("text is streamed, whatever line separators it holds", async (t) => {
  const run = new World(t).client(["One two\u2028three."]).run("go");
  assert.deepEqual((await eventsOf(run, "text")).map((piece) => piece.text), ["One ", "two\u2028three."]);
  assert.equal((await run.result()).run_id, run.id);
});

test("a chat is one run, and takes one message at a time", async (t) => {
  const chat = new World(t).client(["First.", WRITE, "Second."]).chat({ permission: "assisted" });
  await assert.rejects(chat.send(" ").result(), { name: "UsageError", message: /empty/ });
  assert.equal(chat.runId, undefined);
  const first = chat.send("one");
  assert.throws(() => chat.send("two"), /still being worked on/);
  assert.equal((await first.result()).text, "First.");
  const { run_id, text, changed } = await chat.send("two").result();
  assert.deepEqual([run_id, text, changed], [first.id, "Second.", ["f"]]);
});

test("only a yes approves", async (t) => {
  const cases = [[true, "completed"], ["for_run", "completed"], [false, "denied"], [undefined, "approval_required"], ["sure", "approval_required"]];
  for (const [decision, reason] of cases) {
    const world = new World(t);
    assert.equal((await world.client([WRITE, "Done."], { approve: () => decision }).run("go").result()).reason, reason);
    assert.equal(existsSync(world.path("project/f")), reason === "completed");
  }
});

test("an approver that throws pauses the run with a warning", async (t) => {
  const client = new World(t).client([WRITE, "Done."], { approve: () => Promise.reject(new RangeError("away")) });
  const run = client.run("go");
  assert.match((await eventsOf(run, "warning"))[0].message, /RangeError: away/);
  assert.equal((await client.approve(run.id)).call_id, (await run.result()).pending[0].call_id);
  assert.deepEqual((await client.resume(run.id).result()).changed, ["f"]);
});

test("a changed test is put to the reviewer", async (t) => {
  const world = new World(t);
  world.write("project/n.py", "N = 1\n");
  world.write("project/test_n.py", "import unittest, n\nclass T(unittest.TestCase):\n    def test_n(self):\n        assert n.N == 1\n");
  const review = ({ changes }) => changes[0].diff.includes("+        assert n.N == 2");
  const client = world.client([["bash", { command: "sed -i s/1/2/ n.py test_n.py" }], "Done."], { review });
  const result = await client.run("go", { permission: "full", checks: ["python3 -m unittest"] }).result();
  assert.deepEqual([result.verdict, result.accepted_tests], ["proven", ["test_n"]]);
});

test("undo, redo, export and verify", async (t) => {
  const world = new World(t);
  const client = world.client([WRITE, "Done."]);
  const { run_id } = await client.run("go", { permission: "assisted", checks: ["grep -q new f"] }).result();
  const { path, signer } = await client.export(run_id, world.path("proof.json"));
  const verified = await client.verify(path, { key: signer, rerun: true });
  assert.deepEqual([verified.status, verified.signer_checked, verified.reruns[0].agrees], ["proven", true, true]);
  assert.ok((await client.undo("last")).applied);
  assert.equal((await client.verify(path, { tree: world.path("project") })).status, "refused");
  assert.deepEqual((await client.redo("last")).files, [{ path: "f", status: "added" }]);
});

test("an evaluation can call functions, and be aborted", async (t) => {
  const [world, controller] = [new World(t), new AbortController()];
  const graders = [{ type: "outcome", status: "succeeded" }, { type: "trajectory", sequence: [{ tool: "note" }] }];
  const file = world.write("scenarios.yaml", { schemaVersion: 2, scenarios: [{ id: "a", input: "go", repetitions: 2, graders }] });
  const calling = (run) => world.client([["note", {}], "Done."], { tools: [plain("note", run)] });
  const aborting = calling(() => (controller.abort(), never()));
  await assert.rejects(aborting.eval(file, { signal: controller.signal }), /interrupted/);
  const { passed, gate_passed } = await calling(() => "noted").eval(file, { jobs: 2 });
  assert.deepEqual([passed, gate_passed], [2, true]);
});

test("an abort before the worker is up is not lost", async (t) => {
  const run = new World(t).client([["bash", { command: "sleep 300" }]]).run("go", { permission: "full" });
  run.abort();
  assert.equal((await run.result()).outcome, "aborted");
});

test("a wrong argument is a usage error", async (t) => {
  const client = new World(t).client(["Done."]);
  for (const [options, message] of [[{ permision: "full" }, /unknown field `permision`/], [{ max_cost: NaN }, /NaN cannot be sent/]]) {
    await assert.rejects(client.run("go", options).result(), { name: "UsageError", message });
  }
});

test("arguments are checked against the zod schema, and arrive parsed", async (t) => {
  const calls = [];
  const parameters = z.object({ name: z.string().refine((name) => name !== "nut"), count: z.int().positive().default(1) });
  const order = plain("order", (args, { call_id }) => calls.push([args, call_id]), { parameters });
  const turns = [{ count: 0 }, { colour: "red" }, { name: "nut" }, {}].map((change) => ["order", { name: "bolt", ...change }]);
  const run = new World(t).client([...turns, "Done."], { tools: [order] }).run("go");
  assert.deepEqual(await endings(run), ["invalid_arguments", "invalid_arguments", "function_failed", "ok", "ok"]);
  assert.deepEqual(calls, [[{ name: "bolt", count: 1 }, "c4"]]);
});

test("a function that throws or hangs fails its call alone", async (t) => {
  let signal;
  const tools = [
    plain("throws", () => Promise.reject(Object.create(null))),
    plain("hangs", (_, context) => ((signal = context.signal), never()), { timeout: 0.1 }),
    plain("floods", () => "x".repeat(17 << 20)),
    plain("opaque", () => 1n),
    plain("garbled", () => "\ud800"),
  ];
  const run = new World(t).client([...tools.map(({ name }) => [name, {}]), "Done."], { tools }).run("go");
  const failed = "function_failed";
  assert.deepEqual(await endings(run), [failed, "timeout", failed, failed, "ok", "ok"]);
  assert.deepEqual([(await run.result()).outcome, signal.aborted], ["succeeded", true]);
});

test("a dead worker is a clear error, and its effect is reconciled", async (t) => {
  const world = new World(t);
  let calls = 0;
  const kill = () => (calls++, process.kill(Number(readFileSync(world.path("pid"))), "SIGKILL"), never());
  const binary = world.behind(`echo $$ > ${world.path("pid")}; exec "$REAL" "$@"`);
  const client = world.client([["save", {}], "Done."], { tools: [plain("save", kill, { effects: ["write"] })], binary });
  const run = client.run("go", { permission: "full" });
  await assert.rejects(endings(run), (error) => /killed by SIGKILL.*resume/.test(error.message) && error.runId === run.id);

  const [pending] = (await client.resume(run.id).result()).pending;
  assert.equal(pending.kind, "unknown_effect");
  await client.reconcile(run.id, pending.call_id, "committed");
  assert.deepEqual([(await client.resume(run.id).result()).outcome, calls], ["succeeded", 1]);
});

test("another version, or no binary, is refused before a run begins", async (t) => {
  const world = new World(t);
  const cases = [
    [`"$REAL" "$@" | sed -u '1s/"version":"[^"]*"/"version":"0.0.1"/'`, /its worker 0.0.1/],
    [`sed -u '1s/"protocol":1/"protocol":9/' | "$REAL" "$@"`, /protocol 1, and the client 9/],
    ["echo no such command >&2; exit 64", /exited with code 64 before it answered, saying "no such command"/],
    [undefined, /nowhere cannot be started/],
  ];
  for (const [script, message] of cases) {
    const binary = script ? world.behind(script) : world.path("nowhere");
    await assert.rejects(world.client(["Done."], { binary }).run("go").result(), { name: "WorkerError", message });
  }
  await assert.rejects(world.client(["Done."]).undo("last"), /no run/);
});

test("a malformed line is a clear error, and loses no run", async (t) => {
  for (const line of ["{cut", "[]", "null"]) {
    const world = new World(t);
    const binary = world.behind(`"$REAL" "$@" | sed -u '/approval_requested/i ${line}'`);
    const run = world.client([WRITE, "Done."], { approve: never, binary }).run("go");
    await assert.rejects(run.result(), { name: "WorkerError", message: /malformed line/ });
    const resumed = world.client([WRITE, "Done."]).resume(run.id, undefined, { permission: "full" });
    assert.equal((await resumed.result()).outcome, "succeeded");
  }
});

test("a setting that would be passed over is refused", () => {
  const cases = [["/a/project", /name the project/], [{ cwd: "." }, /no setting `cwd`/], [{ tools: [{ name: "f" }] }, /with tool/]];
  for (const [setup, message] of cases) assert.throws(() => new Probatum(setup), { name: "UsageError", message });
});
