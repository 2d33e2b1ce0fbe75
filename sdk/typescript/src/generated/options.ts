// Made by `cargo xtask generate` from the Rust source. Do not edit.

/**
 * The kind of an [`Effect`], as the record names it.
 */
export type EffectKind = "read" | "write" | "process" | "network" | "external";
/**
 * What needs no approval.
 */
export type Mode = "ask" | "assisted" | "full";
/**
 * Whether commands get the network.
 */
export type Network = "allow" | "deny" | "ask";
export type ExportFormat = "proof" | "markdown";
/**
 * A person's answer to an approval.
 */
export type Answer = "once" | "for_run" | "no" | "for_project";
/**
 * A person's word on an unknown effect.
 */
export type Finding = "committed" | "not_run";

export interface InitializeParams {
  protocol: number;
  tools?: ToolDeclaration[];
  /**
   * The client answers `approval` requests.
   */
  approves?: boolean;
  /**
   * The client answers `review` requests.
   */
  reviews?: boolean;
}
/**
 * A tool that runs in the calling program.
 */
export interface ToolDeclaration {
  name: string;
  /**
   * Tells the model what it is for.
   */
  description: string;
  /**
   * The JSON Schema of its arguments.
   */
  parameters: {
    [k: string]: unknown;
  };
  /**
   * What a call does. Policy judges this, and nothing holds the function to it.
   */
  effects: EffectKind[];
  /**
   * Seconds that a call may take.
   */
  timeout?: number | null;
}
export interface RunOptions {
  /**
   * Use and trust this file in place of the project's probatum.yaml.
   */
  config?: string | null;
  /**
   * PROVIDER/MODEL.
   */
  model?: string | null;
  /**
   * Where the provider's API is.
   */
  base_url?: string | null;
  permission?: Mode | null;
  /**
   * Whether commands get the whole network.
   */
  network?: Network | null;
  /**
   * Hosts that commands and checks may reach without asking.
   */
  allow_hosts?: string[] | null;
  /**
   * After a pass, have a second agent try to write a test that the change fails.
   */
  challenge?: boolean | null;
  /**
   * PROVIDER/MODEL for that agent. It implies `challenge`.
   */
  challenge_model?: string | null;
  /**
   * Stop after this many model turns.
   */
  max_turns?: number | null;
  /**
   * Stop once this many US dollars are spent.
   */
  max_cost?: number | null;
  /**
   * Stop after this many seconds.
   */
  timeout?: number | null;
  /**
   * Commands that must pass on the final files. Each is split into words, and no shell reads it.
   */
  checks?: string[];
  /**
   * Check nothing, so that the run cannot be proven.
   */
  no_check?: boolean;
  /**
   * Files that must exist at the end.
   */
  outputs?: string[];
  /**
   * Prove the run only if a test fails on the old code and passes on the new.
   */
  require_test?: boolean;
  /**
   * Let tests that were red at the start stay red.
   */
  allow_known_failures?: boolean;
  /**
   * Accept any change to the tests.
   */
  allow_test_changes?: boolean;
  /**
   * Accept code that may be written to fool the checks.
   */
  allow_suspicious_code?: boolean;
  /**
   * Change nothing, and check nothing.
   */
  read_only?: boolean;
  /**
   * Work on a copy, in a git worktree.
   */
  worktree?: boolean;
  /**
   * Files to show the model.
   */
  images?: string[];
}
export interface CheckOptions {
  /**
   * Judge against the merge base with this ref. By default, against HEAD.
   */
  base?: string | null;
  /**
   * Judge this commit. By default, the files as they are.
   */
  head?: string | null;
  /**
   * Use and trust this file in place of the base's probatum.yaml.
   */
  config?: string | null;
  /**
   * Stop after this many seconds.
   */
  timeout?: number | null;
  /**
   * Commands that must pass on the final files. Each is split into words, and no shell reads it.
   */
  checks?: string[];
  /**
   * Check nothing, so that the run cannot be proven.
   */
  no_check?: boolean;
  /**
   * Files that must exist at the end.
   */
  outputs?: string[];
  /**
   * Prove the run only if a test fails on the old code and passes on the new.
   */
  require_test?: boolean;
  /**
   * Let tests that were red at the start stay red.
   */
  allow_known_failures?: boolean;
  /**
   * Accept any change to the tests.
   */
  allow_test_changes?: boolean;
  /**
   * Accept code that may be written to fool the checks.
   */
  allow_suspicious_code?: boolean;
}
export interface ResumeOptions {
  /**
   * Let tests that were red at the start stay red.
   */
  allow_known_failures?: boolean;
  /**
   * Accept any change to the tests.
   */
  allow_test_changes?: boolean;
  /**
   * Accept code that may be written to fool the checks.
   */
  allow_suspicious_code?: boolean;
  /**
   * Use and trust this file in place of the project's probatum.yaml.
   */
  config?: string | null;
  /**
   * PROVIDER/MODEL.
   */
  model?: string | null;
  /**
   * Where the provider's API is.
   */
  base_url?: string | null;
  permission?: Mode | null;
  /**
   * Whether commands get the whole network.
   */
  network?: Network | null;
  /**
   * Hosts that commands and checks may reach without asking.
   */
  allow_hosts?: string[] | null;
  /**
   * After a pass, have a second agent try to write a test that the change fails.
   */
  challenge?: boolean | null;
  /**
   * PROVIDER/MODEL for that agent. It implies `challenge`.
   */
  challenge_model?: string | null;
  /**
   * Stop after this many model turns.
   */
  max_turns?: number | null;
  /**
   * Stop once this many US dollars are spent.
   */
  max_cost?: number | null;
  /**
   * Stop after this many seconds.
   */
  timeout?: number | null;
  /**
   * Files to show the model with the message.
   */
  images?: string[];
}
export interface ApproveOptions {
  /**
   * Refuse it instead.
   */
  deny?: boolean;
  /**
   * Let the answer hold for the rest of the run.
   */
  for_run?: boolean;
  /**
   * As `for_run`, and give the project's later runs the same paths, ports and hosts, and commands like this one.
   */
  for_project?: boolean;
  /**
   * The call, where several wait.
   */
  call_id?: string | null;
  /**
   * Accept the changes to these tests, even if they were red.
   */
  tests?: string[];
}
export interface UndoOptions {
  /**
   * Give each file's diff, and change nothing.
   */
  dry_run?: boolean;
  /**
   * Leave what someone else has changed since, and restore the rest.
   */
  skip_conflicts?: boolean;
  /**
   * Go back only to just before this call.
   */
  to?: string | null;
}
export interface RedoOptions {
  /**
   * Give each file's diff, and change nothing.
   */
  dry_run?: boolean;
  /**
   * Leave what someone else has changed since, and restore the rest.
   */
  skip_conflicts?: boolean;
}
export interface ExportOptions {
  format?: ExportFormat;
}
export interface VerifyOptions {
  /**
   * Accept only the signer with this public key.
   */
  key?: string | null;
  /**
   * Require this directory to hold the proof's final files.
   */
  tree?: string | null;
  /**
   * Run the proof's checks again, in the sandbox.
   */
  rerun?: boolean;
}
export interface EvalOptions {
  /**
   * Use and trust this file in place of the project's probatum.yaml.
   */
  config?: string | null;
  /**
   * PROVIDER/MODEL.
   */
  model?: string | null;
  /**
   * Where the provider's API is.
   */
  base_url?: string | null;
  permission?: Mode | null;
  /**
   * Whether commands get the whole network.
   */
  network?: Network | null;
  /**
   * Hosts that commands and checks may reach without asking.
   */
  allow_hosts?: string[] | null;
  /**
   * After a pass, have a second agent try to write a test that the change fails.
   */
  challenge?: boolean | null;
  /**
   * PROVIDER/MODEL for that agent. It implies `challenge`.
   */
  challenge_model?: string | null;
  /**
   * Stop after this many model turns.
   */
  max_turns?: number | null;
  /**
   * Stop once this many US dollars are spent.
   */
  max_cost?: number | null;
  /**
   * Stop after this many seconds.
   */
  timeout?: number | null;
  /**
   * Allow a real model, which sees the fixtures and may cost money.
   */
  live?: boolean;
  /**
   * Make this many attempts at once.
   */
  jobs?: number | null;
  /**
   * Start anew, although this evaluation was left unfinished.
   */
  fresh?: boolean;
  /**
   * Also write the report here, as JUnit XML.
   */
  junit?: string | null;
  /**
   * Also write the report here, as a web page.
   */
  html?: string | null;
}
