import { z } from "zod";

import type { EffectKind, ToolDeclaration } from "./generated/options.js";
import type { ToolRequest } from "./generated/types.js";

export interface ToolContext extends ToolRequest {
  /** Aborted when the call's time is up, or the run has stopped. */
  signal: AbortSignal;
}

export interface ToolDefinition<Parameters extends z.ZodObject> {
  name: string;
  /** Tells the model what it is for. */
  description: string;
  parameters: Parameters;
  /** What a call does. Policy judges this, and nothing holds the function to it. */
  effects: EffectKind[];
  /** Seconds that a call may take, 60 by default. */
  timeout?: number;
  /** A string is shown to the model as it is, and anything else as JSON. */
  run: (args: z.output<Parameters>, context: ToolContext) => unknown;
}

/** What `tool` returns. */
export class Tool {
  /** @internal */
  readonly declared: ToolDeclaration;
  readonly #run: (context: ToolContext) => Promise<unknown>;

  /** @internal */
  constructor(declared: ToolDeclaration, run: (context: ToolContext) => Promise<unknown>) {
    this.declared = declared;
    this.#run = run;
  }

  get name(): string {
    return this.declared.name;
  }

  /** @internal */
  async answer(context: ToolContext): Promise<string | null> {
    const result = await this.#run(context);
    return typeof result === "string" ? result : result == null ? null : JSON.stringify(result);
  }
}

/** Makes a tool of a function. It runs in this process, outside the sandbox. */
export function tool<Parameters extends z.ZodObject>(definition: ToolDefinition<Parameters>): Tool {
  const { name, description, parameters, effects, timeout, run } = definition;
  // zod would drop an unknown argument silently, where the runtime's own tools refuse one.
  const schema = { additionalProperties: false, ...z.toJSONSchema(parameters, { io: "input" }) };
  return new Tool({ name, description, parameters: schema, effects, timeout }, async (context) =>
    run(await parameters.parseAsync(context.arguments), context),
  );
}
