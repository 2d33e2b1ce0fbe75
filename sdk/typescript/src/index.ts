/** Drives Probatum from Node. The runtime is the bundled binary; this package only talks to it. */

export { Probatum } from "./client.js";
export { ProbatumError, UsageError, WorkerError } from "./errors.js";
export type * from "./generated/types.js";
export type {
  ApproveOptions,
  CheckOptions,
  EvalOptions,
  ExportOptions,
  RedoOptions,
  ResumeOptions,
  RunOptions,
  UndoOptions,
  VerifyOptions,
} from "./generated/options.js";
export { VERSION } from "./generated/version.js";
export type { Chat, Run } from "./run.js";
export type { Decision, Setup } from "./setup.js";
export { tool, type Tool, type ToolContext, type ToolDefinition } from "./tool.js";
