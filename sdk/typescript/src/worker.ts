/** One request, carried out by a worker process of its own. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { inspect } from "node:util";

import { bundledBinary } from "./binary.js";
import { ProbatumError, UsageError, WorkerError } from "./errors.js";
import type { Event, Hello } from "./generated/types.js";
import { VERSION } from "./generated/version.js";
import { type Setup, answer, offer } from "./setup.js";

const HELLO_ID = 1;
const REQUEST_ID = 2;
const ERRORS = new Map([
  [1, ProbatumError],
  [64, UsageError],
  [-32602, UsageError],
]);
const LAST_WORDS = 2000;
/** A worker whose input is closed ends its run in good order, and leaves. */
const PATIENCE_MS = 60_000;

interface Message {
  id?: number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string };
}

function line(message: Message): string {
  const sendable = (_: string, value: unknown): unknown => {
    // JSON.stringify would make null of it, and so lift a limit.
    if (typeof value === "number" && !Number.isFinite(value)) throw new UsageError(`${value} cannot be sent`);
    return typeof value === "string" ? value.toWellFormed() : value;
  };
  return `${JSON.stringify({ jsonrpc: "2.0", ...message }, sendable)}\n`;
}

/** Only a line feed ends a line, and one that is cut off is dropped. */
async function* linesOf(source: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of source) {
    const lines = chunk.split("\n");
    lines[0] = rest + (lines[0] ?? "");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

export class Operation<Result> {
  runId: string | undefined;
  readonly outcome: Promise<Result>;
  readonly #setup: Setup;
  readonly #emit: (event: Event) => void;
  readonly #callbacks = new Map<number, AbortController>();
  /** Once the request is on its way. */
  #worker: ChildProcessWithoutNullStreams | undefined;
  #longestLine = 0;
  #isAborted = false;

  constructor(setup: Setup, method: string, params: object, emit: (event: Event) => void = () => undefined) {
    this.#setup = setup;
    this.#emit = emit;
    this.outcome = this.#serve(method, params);
  }

  abort(): void {
    this.#isAborted = true;
    this.#worker?.stdin.write(line({ method: "abort" }));
  }

  async #serve(method: string, params: object): Promise<Result> {
    const { project = ".", env, binary = bundledBinary() ?? "probatum" } = this.#setup;
    const hello = line({ id: HELLO_ID, method: "initialize", params: offer(this.#setup) });
    const request = line({ id: REQUEST_ID, method, params });
    // In a session of its own, so that a Ctrl-C reaches it only as this program sees fit.
    const worker = spawn(binary, ["-C", project, "worker"], { env, detached: process.platform !== "win32" });
    const ending = new Promise<string>((resolve) => {
      worker.on("error", (error) => resolve(`${binary} cannot be started (${error.message})`));
      worker.on("close", (code, signal) => {
        resolve(`${signal ? `was killed by ${signal}` : `exited with code ${code ?? 0}`} before it answered`);
      });
    });
    let said = "";
    worker.stderr.setEncoding("utf8").on("data", (more: string) => (said = (said + more).slice(-LAST_WORDS)));
    // A worker that has died is noticed by its output.
    worker.stdin.on("error", () => undefined).write(hello);
    try {
      for await (const text of linesOf(worker.stdout.setEncoding("utf8"))) {
        const message = this.#parse(text);
        if (message.id === REQUEST_ID && "result" in message) return message.result as Result;
        if (message.id === HELLO_ID && "result" in message) this.#begin(message.result as Hello, worker, request);
        else this.#take(message, text);
      }
    } finally {
      this.#worker = undefined;
      worker.stdin.end();
      this.#callbacks.forEach((callback) => callback.abort());
      const impatience = setTimeout(() => worker.kill("SIGKILL"), PATIENCE_MS);
      await ending;
      clearTimeout(impatience);
    }
    throw this.#broken(`the worker ${await ending}${said.trim() && `, saying ${JSON.stringify(said.trim())}`}`);
  }

  #broken(what: string): WorkerError {
    return new WorkerError(this.runId ? `${what}; resume("${this.runId}") goes on with the run` : what, this.runId);
  }

  #malformed(text: string): WorkerError {
    return this.#broken(`the worker sent a malformed line, ${JSON.stringify(text.slice(0, 200))}`);
  }

  #parse(text: string): Message {
    try {
      return { ...(JSON.parse(text) as Message) };
    } catch {
      throw this.#malformed(text);
    }
  }

  #begin(hello: Hello, worker: ChildProcessWithoutNullStreams, request: string): void {
    if (hello.version !== VERSION) {
      throw new WorkerError(`this SDK is version ${VERSION}, and its worker ${hello.version}; use one version of both`);
    }
    this.#longestLine = hello.longest_line;
    if (Buffer.byteLength(request) > hello.longest_line) {
      throw new UsageError(`the arguments are over ${hello.longest_line} bytes`);
    }
    this.#worker = worker;
    worker.stdin.write(request);
    if (this.#isAborted) this.abort();
  }

  #take({ id, method, params, error }: Message, text: string): void {
    if (error) {
      const Kind = ERRORS.get(error.code);
      throw Kind ? new Kind(error.message, this.runId) : this.#broken(error.message);
    } else if (typeof params !== "object" || params === null) {
      throw this.#malformed(text);
    } else if (method === "event") {
      const event = params as Event;
      this.runId ??= "run_id" in event ? event.run_id : undefined;
      this.#emit(event);
    } else if (method === "cancel") {
      this.#callbacks.get((params as { id: number }).id)?.abort();
    } else if (method && typeof id === "number") {
      void this.#callBack(id, method, params);
    } else {
      throw this.#malformed(text);
    }
  }

  async #callBack(id: number, method: string, params: unknown): Promise<void> {
    const callback = new AbortController();
    this.#callbacks.set(id, callback);
    let reply: string;
    try {
      reply = line({ id, result: (await answer(this.#setup, method, params, callback.signal)) ?? null });
      if (Buffer.byteLength(reply) > this.#longestLine) throw new RangeError(`the result is over ${this.#longestLine} bytes`);
    } catch (error) {
      const message = error instanceof Error ? `${error.name}: ${error.message}` : inspect(error);
      reply = line({ id, error: { code: 1, message: message.slice(0, LAST_WORDS) } });
    }
    this.#callbacks.delete(id);
    if (!callback.signal.aborted) this.#worker?.stdin.write(reply);
  }
}
