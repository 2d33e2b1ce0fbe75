import { resolve } from "node:path";

import type {
  ApproveOptions,
  CheckOptions,
  EvalOptions,
  ExportOptions,
  Finding,
  RedoOptions,
  ResumeOptions,
  RunOptions,
  UndoOptions,
  VerifyOptions,
} from "./generated/options.js";
import type { EvalReport, Exported, Reconciled, RestoreResult, Settled, Verification } from "./generated/types.js";
import { Chat, Run } from "./run.js";
import { type Setup, requireSound } from "./setup.js";
import { Operation } from "./worker.js";

interface Abortable {
  signal?: AbortSignal;
}

/** Works on one project. A run is named by its id, a unique start of that, or "last". */
export class Probatum {
  readonly #setup: Setup;

  /** Starts nothing yet: each request has a worker process of its own. */
  constructor(setup: Setup = {}) {
    requireSound(setup);
    this.#setup = { ...setup, project: resolve(setup.project ?? ".") };
  }

  /** Starts a task, and returns at once. */
  run(prompt: string, options: RunOptions = {}): Run {
    return new Run(this.#setup, "run", { prompt, options });
  }

  /** Starts to judge a change that is already there, and returns at once. It needs no model. */
  check(options: CheckOptions = {}): Run {
    return new Run(this.#setup, "check", { options });
  }

  /** Goes on with a run that paused, stopped or was killed. A finished one needs a message. */
  resume(run: string, message?: string, options: ResumeOptions = {}): Run {
    return new Run(this.#setup, "resume", { run, message, options });
  }

  chat(options: RunOptions = {}): Chat {
    return new Chat(this.#setup, options);
  }

  /** Settles the approval, or the review of tests or code, that a paused run waits on. */
  approve(run: string, options: ApproveOptions = {}): Promise<Settled> {
    return this.#ask("approve", { run, options });
  }

  /** Says whether a call that was cut short took effect. */
  reconcile(run: string, callId: string, finding: Finding): Promise<Reconciled> {
    return this.#ask("reconcile", { run, call_id: callId, finding });
  }

  /** Takes back what a run changed. After a conflict, nothing has changed and `applied` is false. */
  undo(run: string, options: UndoOptions = {}): Promise<RestoreResult> {
    return this.#ask("undo", { run, options });
  }

  redo(run: string, options: RedoOptions = {}): Promise<RestoreResult> {
    return this.#ask("redo", { run, options });
  }

  /** Writes a run's signed proof, or a report on it. */
  export(run: string, path: string, options: ExportOptions = {}): Promise<Exported> {
    return this.#ask("export", { run, path, options });
  }

  /** Checks a proof's file, or a run. */
  verify(proof: string, { signal, ...options }: VerifyOptions & Abortable = {}): Promise<Verification> {
    return this.#ask("verify", { proof, options }, signal);
  }

  /** Runs scenarios, by default the project's evals/scenarios.yaml, and grades each attempt. */
  eval(file?: string, { signal, ...options }: EvalOptions & Abortable = {}): Promise<EvalReport> {
    return this.#ask("eval", { file, options }, signal);
  }

  async #ask<Result>(method: string, params: object, signal?: AbortSignal): Promise<Result> {
    signal?.throwIfAborted();
    const operation = new Operation<Result>(this.#setup, method, params);
    const abort = (): void => operation.abort();
    signal?.addEventListener("abort", abort);
    try {
      return await operation.outcome;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }
}
