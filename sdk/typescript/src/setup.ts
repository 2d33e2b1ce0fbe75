import { UsageError } from "./errors.js";
import type { Answer, InitializeParams } from "./generated/options.js";
import type { ApprovalRequest, ReviewRequest, ToolRequest } from "./generated/types.js";
import { PROTOCOL } from "./generated/version.js";
import { Tool } from "./tool.js";

/** true stands for "once", and false for "no". Nothing leaves the question open, which pauses the run. */
export type Decision = Answer | boolean | null | undefined;

type Callback<Request, Reply> = (request: Request, signal: AbortSignal) => Reply | Promise<Reply>;

export interface Setup {
  /** By default, the working directory. */
  project?: string;
  tools?: Tool[];
  /** Answers for calls that need approval. */
  approve?: Callback<ApprovalRequest, Decision>;
  /** Answers for changed tests. */
  review?: Callback<ReviewRequest, boolean | null | undefined>;
  /** In place of this process's environment. */
  env?: Record<string, string | undefined>;
  /** In place of the bundled `probatum`. */
  binary?: string;
}

const KEYS = ["project", "tools", "approve", "review", "env", "binary"] satisfies (keyof Setup)[] as string[];

/** Without a type checker, a misspelt `project` would set the agent to work on the wrong directory. */
export function requireSound(setup: Setup): void {
  if (typeof setup !== "object") throw new UsageError("name the project as in: new Probatum({ project })");
  const unknown = Object.keys(setup).find((key) => !KEYS.includes(key));
  if (unknown) throw new UsageError(`there is no setting \`${unknown}\`; there are: ${KEYS.join(", ")}`);
  if (setup.tools?.some((tool) => !(tool instanceof Tool))) throw new UsageError("make each of the tools with tool()");
}

export function offer({ tools = [], approve, review }: Setup): InitializeParams {
  return { protocol: PROTOCOL, tools: tools.map((tool) => tool.declared), approves: !!approve, reviews: !!review };
}

/** Calls whoever answers this request of the worker's. */
export async function answer(setup: Setup, method: string, params: unknown, signal: AbortSignal): Promise<unknown> {
  switch (method) {
    case "tool": {
      const request = params as ToolRequest;
      return setup.tools?.find((tool) => tool.name === request.tool)?.answer({ ...request, signal });
    }
    case "approval": {
      const decision = await setup.approve?.(params as ApprovalRequest, signal);
      return typeof decision === "boolean" ? (decision ? "once" : "no") : decision;
    }
    case "review":
      return setup.review?.(params as ReviewRequest, signal);
    default:
      throw new Error(`there is no method ${method}`);
  }
}
