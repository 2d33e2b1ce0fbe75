// The tests drive the real binary, with a cleared environment and a simulated model.

import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { Probatum } from "../dist/index.js";

export class World {
  constructor(test) {
    this.root = realpathSync(mkdtempSync(join(tmpdir(), "probatum-sdk-")));
    test.after(() => rmSync(this.root, { recursive: true }));
    for (const name of ["project", "state"]) mkdirSync(this.path(name), { mode: 0o700 });
  }

  path(name) {
    return join(this.root, name);
  }

  write(name, content) {
    writeFileSync(this.path(name), typeof content === "string" ? content : JSON.stringify(content), { mode: 0o755 });
    return this.path(name);
  }

  /** A turn is a reply's text, or a tool's name with its arguments. */
  client(turns, setup = {}) {
    const turn = (it) => (typeof it === "string" ? { text: it } : { calls: [{ tool: it[0], arguments: it[1] }] });
    const model = this.write("script.yaml", { turns: turns.map(turn) });
    this.write("state/config.yaml", { provider: { id: "scripted", model } });
    const env = { PATH: "/usr/bin:/bin", HOME: this.path("home"), PROBATUM_HOME: this.path("state"), TMPDIR: this.root };
    return new Probatum({ project: this.path("project"), env, binary: process.env.PROBATUM_TEST_BINARY, ...setup });
  }

  /** A binary that is this shell script, in which $REAL is the real one. */
  behind(script) {
    return this.write("stand-in", `#!/bin/sh\nREAL='${process.env.PROBATUM_TEST_BINARY}'\n${script}\n`);
  }
}

export async function eventsOf(run, type) {
  const events = [];
  for await (const event of run) if (event.type === type) events.push(event);
  return events;
}

export async function endings(run) {
  return (await eventsOf(run, "call_finished")).map((call) => call.error_kind ?? "ok");
}
