// drive.mjs METHOD ARGUMENTS OPTIONS BINARY: one call of the TypeScript SDK, printed as `--json` would.
// With the option `asks`, an approval is printed, and its answer read. SIGINT aborts.

import { once } from "node:events";

import { Probatum, WorkerError } from "../../../../sdk/typescript/dist/index.js";

const show = (type, value) => console.log(JSON.stringify({ type, ...value }));

async function approve(request) {
  show("question", request);
  const [answer] = await once(process.stdin.resume(), "data");
  process.stdin.unref();
  return answer.toString().trim() === "yes";
}

const [method, args, given, binary] = process.argv.slice(2);
const { asks, ...options } = JSON.parse(given);
const probatum = new Probatum({ approve: asks ? approve : undefined, binary });
try {
  const work = probatum[method](...JSON.parse(args), options);
  if ("abort" in work) {
    process.on("SIGINT", () => work.abort());
    for await (const event of work) show(event.type, event);
  }
  show("result", await ("abort" in work ? work.result() : work));
} catch (error) {
  if (!(error instanceof WorkerError)) throw error;
  show("error", { message: error.message, run_id: error.runId });
}
