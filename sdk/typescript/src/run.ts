import { UsageError } from "./errors.js";
import type { RunOptions } from "./generated/options.js";
import type { Event, RunResult } from "./generated/types.js";
import type { Setup } from "./setup.js";
import { Operation } from "./worker.js";

/** A run at work. Iterating gives each event once. */
export class Run implements AsyncIterable<Event> {
  readonly #operation: Operation<RunResult>;
  readonly #events: Event[] = [];
  readonly #waiting: (() => void)[] = [];
  /** @internal */
  isOver = false;

  /** @internal */
  constructor(setup: Setup, method: string, params: object) {
    const wake = (): void => this.#waiting.splice(0).forEach((resolve) => resolve());
    const end = (): void => {
      this.isOver = true;
      wake();
    };
    this.#operation = new Operation(setup, method, params, (event) => {
      this.#events.push(event);
      wake();
    });
    // An error is for whoever asks for the result, and no unhandled rejection until then.
    this.#operation.outcome.then(end, end);
  }

  /** Undefined until the first event has come. */
  get id(): string | undefined {
    return this.#operation.runId;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Event, void> {
    for (;;) {
      const event = this.#events.shift();
      if (event) yield event;
      else if (this.isOver) break;
      else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
    await this.result();
  }

  /** Asks the run to stop, and returns at once. Its result says how it ended. */
  abort(): void {
    this.#operation.abort();
  }

  /** Every outcome is a value. */
  result(): Promise<RunResult> {
    return this.#operation.outcome;
  }
}

/** One run with several messages. Each is judged anew. */
export class Chat {
  readonly #setup: Setup;
  readonly #options: RunOptions;
  #earlierId: string | undefined;
  #latest: Run | undefined;

  /** @internal */
  constructor(setup: Setup, options: RunOptions) {
    this.#setup = setup;
    this.#options = options;
  }

  /** Undefined until the run has begun. */
  get runId(): string | undefined {
    return this.#earlierId ?? this.#latest?.id;
  }

  send(message: string, { images = [] }: { images?: string[] } = {}): Run {
    if (this.#latest?.isOver === false) {
      throw new UsageError("the last message is still being worked on; wait for its result, or abort it");
    }
    const run = (this.#earlierId = this.runId);
    const options = { ...this.#options, images: [...(this.#options.images ?? []), ...images] };
    this.#latest = run
      ? new Run(this.#setup, "resume", { run, message, options: { images } })
      : new Run(this.#setup, "run", { prompt: message, options });
    return this.#latest;
  }
}
