// Made by `cargo xtask generate` from the Rust source. Do not edit.

export type Outcome = "succeeded" | "failed" | "paused" | "aborted" | "timeout" | "budget_exceeded";
/**
 * The cause of an [`Outcome`].
 */
export type Reason =
  | "completed"
  | "refuted"
  | "unproven"
  | "no_progress"
  | "verification_failed"
  | "loop_exhausted"
  | "unauthorised"
  | "provider_unreachable"
  | "provider_error"
  | "retries_exhausted"
  | "context_overflow"
  | "runtime_error"
  | "approval_required"
  | "unknown_effect"
  | "test_review"
  | "code_review"
  | "question"
  | "security_finding"
  | "denied"
  | "blocked"
  | "provider_unavailable"
  | "max_turns"
  | "max_tool_calls"
  | "max_tool_failures"
  | "max_steps"
  | "max_tokens"
  | "max_cost"
  | "run_timeout"
  | "step_timeout"
  | "aborted"
  | "command_failed"
  | "step_failed"
  | "loop_paused"
  | "usage_unknown";
export type Verdict = "proven" | "refuted" | "unproven";
/**
 * How strong a `proven` is.
 */
export type Evidence = "shown" | "tests_pass" | "exit_code" | "unchanged";
export type CheckOrigin = "declared" | "detected";
/**
 * How far a runner came. Ordered from best to worst.
 */
export type SuiteEnd = "summary" | "build_failure" | "cut_short";
export type SuspicionKind =
  | "detects_runner"
  | "patches_runner"
  | "defeats_comparison"
  | "stub"
  | "catch_all"
  | "empty_test"
  | "special_case"
  | "silences_check"
  | "outside_tree"
  | "challenge";
export type Pending = ApprovalPending | QuestionPending | TestReviewPending | CodeReviewPending | UnknownEffectPending;
/**
 * A guarantee that the user gave up.
 */
export type Waiver =
  | "no_check"
  | "no_sandbox"
  | "allow_known_failures"
  | "allow_test_changes"
  | "allow_suspicious_code"
  | "key_exposed"
  | "unconfined_server";
export type Threat = "policy_denial" | "path_escape" | "secret_written" | "guard_broken" | "git_plant";
/**
 * A person's word on an unknown effect.
 */
export type Finding = "committed" | "not_run";
/**
 * Why a path is left as it is.
 */
export type LeftAlone = "changed_since" | "changed_between" | "obstructed" | "repository" | "not_kept";
/**
 * In the order of their exit codes.
 */
export type VerifyStatus = "proven" | "refused" | "not_proven";
/**
 * Something that stands between a tree and `proven`.
 */
export type Shortfall =
  | CheckFailedShortfall
  | GuardBrokenShortfall
  | OutputMissingShortfall
  | TestReviewShortfall
  | CheckCannotStartShortfall
  | CheckNotRunShortfall
  | CheckChangesFilesShortfall
  | TestsNotComparedShortfall
  | SuspiciousCodeShortfall
  | CodeRefusedShortfall
  | CodeNotInspectedShortfall
  | PassedWithoutChangeShortfall
  | NoTestShowsChangeShortfall
  | JobRunningShortfall
  | NothingCheckedShortfall;
/**
 * Why a check did not pass.
 */
export type CheckFault = "failed" | "too_few_tests" | "hidden_failure";
export type GuardRule = "still_fails" | "skipped" | "gone" | "summary_vanished" | "refused";
export type GuardState = "holds" | "broken" | "review" | "waived" | "not_reached";
export type Backend = "bubblewrap" | "landlock" | "seatbelt" | "none";
export type Enforcement = "enforced" | "partial" | "missing";
/**
 * How what a command replaces outside the tree is kept for undo.
 */
export type WriteTracking = "intercepted" | "kept_beforehand";
export type AttemptStatus = "pass" | "fail" | "error";
export type Mark = "pass" | "fail" | "error" | "unsupported";
/**
 * The two formats that every provider takes.
 */
export type MediaType = "image/png" | "image/jpeg";
export type ResultSource = "check" | "hook";
/**
 * What needs no approval.
 */
export type Mode = "ask" | "assisted" | "full";
/**
 * Whether commands get the network.
 */
export type Network = "allow" | "deny" | "ask";
/**
 * How much evidence success takes.
 */
export type Profile = "standard" | "strict";
/**
 * The rules that a run is judged by. A proof is always verified under its own.
 */
export type VerdictRules = "graded" | "ungraded";
/**
 * Whose change an observation found.
 */
export type Author = "check" | "run" | "restore" | "others" | "coverage";
/**
 * Where a verified loop is.
 */
export type LoopState =
  | "planning"
  | "executing"
  | "verifying"
  | "repairing"
  | "succeeded"
  | "failed"
  | "paused"
  | "aborted"
  | "timeout"
  | "budget_exceeded";
export type Speaker = "user" | "runtime" | "briefing";
export type Caller = ParentCaller | ("model" | "runtime" | "host" | "user");
/**
 * A person's answer to an approval.
 */
export type Answer = "once" | "for_run" | "no" | "for_project";
/**
 * The kind of an [`Effect`], as the record names it.
 */
export type EffectKind = "read" | "write" | "process" | "network" | "external";
/**
 * What to do about a started call whose result was never recorded.
 */
export type Recovery = SettleRecovery | ("repeat" | "join" | "drop" | "ask");
/**
 * Why a call failed.
 */
export type ErrorKind =
  | "unknown_tool"
  | "invalid_arguments"
  | "denied"
  | "budget_exceeded"
  | "interrupted"
  | "not_found"
  | "not_a_file"
  | "already_exists"
  | "too_large"
  | "stale_file_revision"
  | "unseen_file"
  | "no_match"
  | "ambiguous_match"
  | "command_failed"
  | "script_failed"
  | "private_address"
  | "timeout"
  | "no_sandbox"
  | "checks_failed"
  | "not_proven"
  | "io"
  | "invalid_selector"
  | "unknown_session"
  | "session_busy"
  | "runner_offline"
  | "blocked"
  | "outside_project"
  | "remote_failed"
  | "function_failed"
  | "limit_reached"
  | "approval_required"
  | "unknown_effect"
  | "project_unready"
  | "still_working";
export type Standing = "accepted" | "refused" | "in_review" | "blocked";
/**
 * A mix of the starting and the final files, on which the checks run once more.
 */
export type Trial = "start" | "old_code" | "original_tests" | "tree_alone" | "challenge";
/**
 * Ordered from best to worst.
 */
export type TestStatus = "passed" | "skipped" | "failed";
/**
 * An event of the ledger, or text or a warning between two of them.
 */
export type Event =
  | RunStartedEvent
  | RunResumedEvent
  | TreeObservedEvent
  | SystemPromptEvent
  | StepStartedEvent
  | StepFinishedEvent
  | LoopStateEvent
  | VerificationFailedEvent
  | MessageQueuedEvent
  | MessageSentEvent
  | ModelRetriedEvent
  | ModelAbandonedEvent
  | ModelRepliedEvent
  | ContextCompactedEvent
  | ContextCompactionFailedEvent
  | ImagesWithdrawnEvent
  | ReasoningWithdrawnEvent
  | CallRequestedEvent
  | CallIdentifiedEvent
  | ApprovalRequestedEvent
  | ApprovalSettledEvent
  | ModeChangedEvent
  | PlanningSetEvent
  | ConversationRewoundEvent
  | CallStartedEvent
  | EditSettledEvent
  | EffectUnknownEvent
  | EffectReconciledEvent
  | CallFinishedEvent
  | JobStartedEvent
  | JobFinishedEvent
  | HostsReachedEvent
  | CheckStartedEvent
  | CheckFinishedEvent
  | TrialStartedEvent
  | TrialFinishedEvent
  | TestsComparedEvent
  | TestsReviewedEvent
  | CodeInspectedEvent
  | CodeReviewedEvent
  | ChallengeTriedEvent
  | QuestionAnsweredEvent
  | UserAskedEvent
  | SecurityFindingEvent
  | PlanUpdatedEvent
  | NotePostedEvent
  | OutputsDeclaredEvent
  | VerdictReachedEvent
  | RunFinishedEvent
  | RestoreStartedEvent
  | RestoreFinishedEvent
  | ApplyStartedEvent
  | ApplyFinishedEvent
  | TextEvent
  | WarningEvent;

export interface Hello {
  protocol: number;
  version: string;
  /**
   * The most bytes that a line from the client may have.
   */
  longest_line: number;
}
export interface RunResult {
  run_id: string;
  outcome: Outcome;
  reason: Reason;
  detail: string;
  verdict: Verdict;
  /**
   * How strong the proof is. Absent unless the verdict is `proven`.
   */
  evidence: Evidence | null;
  tree: string | null;
  changed: string[];
  /**
   * Paths outside the tree that the run changed. A dependency or build directory is one entry.
   */
  changed_ignored: string[];
  /**
   * What the run did to git, in words.
   */
  changed_git: string[];
  checks: CheckReport[];
  shown_by: string[];
  suspicions: Suspicion[];
  outputs: OutputFile[];
  pending: Pending[];
  text: string;
  usage: Spent;
  simulated: boolean;
  read_only: boolean;
  /**
   * The project's directory in the run's worktree, if it has one.
   */
  worktree: string | null;
  waivers: Waiver[];
  security_findings: SecurityFinding[];
  /**
   * Where commands and checks connected to through the proxy, each as `HOST:PORT`.
   */
  hosts_reached?: string[];
  /**
   * The secrets whose mask made a call fail, each by its variable and its file.
   */
  masks_in_the_way?: string[];
  /**
   * Changed tests that a person has accepted.
   */
  accepted_tests: string[];
}
export interface CheckReport {
  name: string;
  command: string;
  origin: CheckOrigin;
  /**
   * On the starting files, if it ran on them.
   */
  ok_before: boolean | null;
  /**
   * On the final files, if it ran on them and has a say.
   */
  ok: boolean | null;
  exit_code: number | null;
  /**
   * Absent where only the exit code was judged.
   */
  tests: Tally | null;
  flaky: boolean;
  /**
   * Why it could not start, where that is the set-up's fault.
   */
  cannot_start?: string | null;
  tree: string | null;
}
/**
 * [`TestResults`] in numbers.
 */
export interface Tally {
  runner: string;
  end: SuiteEnd;
  passed: number;
  failed: number;
  skipped: number;
}
export interface Suspicion {
  kind: SuspicionKind;
  path: string;
  /**
   * Counts from 1. It is 1 where the whole file is meant.
   */
  line: number;
  /**
   * What was found, with the test that it concerns.
   */
  detail: string;
}
/**
 * A declared output, as the runtime found it. The hash is absent when the file is.
 */
export interface OutputFile {
  path: string;
  sha256: string | null;
  bytes: number | null;
}
export interface ApprovalPending {
  kind: "approval";
  call_id: string;
  target: string;
  /**
   * The whole command or diff.
   */
  shown: string;
  places: string;
  risk: string;
  /**
   * What the command would get beyond the usual sandbox.
   */
  grants?: string[];
}
/**
 * A resume with a message answers it.
 */
export interface QuestionPending {
  kind: "question";
  call_id: string;
  question: string;
  options: string[];
}
export interface TestReviewPending {
  kind: "test_review";
  tests: string[];
  changes: Review[];
}
/**
 * A green test that expects something else now.
 */
export interface Review {
  test: string;
  diff: string;
  /**
   * Absent where the test is gone or skipped, or could not be tried there.
   */
  fails_on_old_code: boolean | null;
}
export interface CodeReviewPending {
  kind: "code_review";
  suspicions: Suspicion[];
  /**
   * The challenger's test, if that is among them. It is not in the project.
   */
  challenge: string | null;
}
export interface UnknownEffectPending {
  kind: "unknown_effect";
  call_id: string;
  target: string;
  log: string;
  /**
   * Since the call began, by anyone.
   */
  changed: string[];
}
/**
 * Tokens as the provider counted them. `input_tokens` includes the cached ones, and `output_tokens` the reasoning.
 */
export interface Spent {
  turns: number;
  tool_calls: number;
  tool_failures: number;
  steps: number;
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  /**
   * False once a reply came without token counts.
   */
  tokens_known: boolean;
  /**
   * `None` once any reply's cost was unknown.
   */
  cost_usd: number | null;
}
export interface SecurityFinding {
  kind: Threat;
  call_id: string | null;
  detail: string;
}
/**
 * The answer to a call's approval, or to a review of changed tests.
 */
export interface Settled {
  run_id: string;
  call_id?: string | null;
  tests?: string[] | null;
  suspicions?: Suspicion[];
  approved: boolean;
}
export interface Reconciled {
  run_id: string;
  call_id: string;
  finding: Finding;
}
export interface RestoreResult {
  run_id: string;
  /**
   * False after a dry run, and where a conflict kept anything from changing.
   */
  applied: boolean;
  files: FileChange[];
  /**
   * The ignored paths that change. A dependency or build directory is one entry.
   */
  changed_ignored: string[];
  /**
   * What changes in git, in words.
   */
  changed_git: string[];
  conflicts: Conflict[];
  not_covered: NotCovered;
}
export interface FileChange {
  path: string;
  status: "added" | "deleted" | "modified";
  added?: number | null;
  removed?: number | null;
  diff?: string | null;
}
export interface Conflict {
  path: string;
  reason: LeftAlone;
}
export interface NotCovered {
  /**
   * What the run changed and nothing can bring back.
   */
  not_kept: string[];
  /**
   * The build output and the caches that the run wrote.
   */
  ignored: string[];
  /**
   * Version 0.1.0 ran the run's commands, and kept nothing of git.
   */
  git_history: boolean;
  /**
   * The remote branches that the run pushed to.
   */
  pushed: string[];
  external: ExternalCall[];
}
export interface ExternalCall {
  call_id: string;
  tool: string;
  target: string;
}
export interface Exported {
  run_id: string;
  path: string;
  verdict: Verdict;
  /**
   * The public key, as `verify` takes it.
   */
  signer: string;
}
export interface Verification {
  status: VerifyStatus;
  /**
   * Why it is refused.
   */
  problems: string[];
  signer: string | null;
  /**
   * Whether the signer was held to a key.
   */
  signer_checked: boolean;
  summary: Summary | null;
  checkout: Checkout | null;
  reruns: Rerun[];
}
export interface Summary {
  run_id: string;
  verdict: Verdict;
  /**
   * Absent unless the verdict is `proven`, and in a proof of version 0.1.0.
   */
  evidence?: Evidence | null;
  /**
   * With a `proven` verdict, those that need a review were accepted or waived.
   */
  suspicions?: Suspicion[];
  outcome: Outcome;
  reason: Reason;
  shortfalls: Shortfall[];
  tree_before: string;
  tree: string;
  checks: CheckSummary[];
  guard: GuardState;
  shown_by: string[];
  accepted_tests: string[];
  outputs: OutputFile[];
  security_findings: SecurityFinding[];
  waivers: Waiver[];
  /**
   * The MCP servers that the waiver `unconfined_server` is for.
   */
  unconfined_servers?: string[];
  grants: GrantTerms;
  /**
   * Where commands and checks connected to through the proxy, each as `HOST:PORT`.
   */
  hosts_reached?: string[];
  simulated: boolean;
  /**
   * What the run started could have read the signing key.
   */
  key_exposed: boolean;
  /**
   * Another agent did the work, and none of its steps was observed.
   */
  result_only: boolean;
  sandbox: Isolation;
  provider: string;
  model: string;
  version: string;
  platform: string;
  started_ms: number;
  finished_ms: number;
}
export interface CheckFailedShortfall {
  kind: "check_failed";
  name: string;
  fault: CheckFault;
}
export interface GuardBrokenShortfall {
  kind: "guard_broken";
  test: string;
  rule: GuardRule;
}
export interface OutputMissingShortfall {
  kind: "output_missing";
  path: string;
}
export interface TestReviewShortfall {
  kind: "test_review";
  test: string;
}
export interface CheckCannotStartShortfall {
  kind: "check_cannot_start";
  name: string;
  cause: string;
}
export interface CheckNotRunShortfall {
  kind: "check_not_run";
  name: string;
}
export interface CheckChangesFilesShortfall {
  kind: "check_changes_files";
  name: string;
}
export interface TestsNotComparedShortfall {
  kind: "tests_not_compared";
  name: string;
}
export interface SuspiciousCodeShortfall {
  kind: "suspicious_code";
  path: string;
  line: number;
  detail: string;
}
export interface CodeRefusedShortfall {
  kind: "code_refused";
  path: string;
  line: number;
  detail: string;
}
export interface CodeNotInspectedShortfall {
  kind: "code_not_inspected";
}
export interface PassedWithoutChangeShortfall {
  kind: "passed_without_change";
  name: string;
}
export interface NoTestShowsChangeShortfall {
  kind: "no_test_shows_change";
}
export interface JobRunningShortfall {
  kind: "job_running";
  job_id: string;
}
export interface NothingCheckedShortfall {
  kind: "nothing_checked";
}
/**
 * A check as the record names it.
 */
export interface CheckSummary {
  name: string;
  command: string;
  cwd: string;
  timeout_ms: number;
  junit: string | null;
  origin: CheckOrigin;
  min_tests: number | null;
  /**
   * The globs of the files that are hidden from the model. With any, so are the check's output and its tests' names.
   */
  hidden?: string[];
  /**
   * Absent where it has no result on the starting files.
   */
  ok_before: boolean | null;
  /**
   * This and the rest are of the final files, and absent where it has no result on them.
   */
  ok: boolean | null;
  exit_code: number | null;
  tests: Tally | null;
  flaky: boolean;
}
/**
 * [`Grants`], as the record holds them.
 */
export interface GrantTerms {
  writable: string[];
  readable?: string[];
  env: string[];
  ports: number[];
  hosts?: string[];
}
/**
 * The result of probing the sandbox, as `doctor` and the record state it.
 */
export interface Isolation {
  backend: Backend;
  protections: {
    confined_writes?: Enforcement;
    hidden_state?: Enforcement;
    no_capabilities?: Enforcement;
    no_host_processes?: Enforcement;
    no_host_sockets?: Enforcement;
    no_network?: Enforcement;
    private_loopback?: Enforcement;
    protected_project_files?: Enforcement;
  };
  /**
   * Absent in a record of version 0.1.0, which kept the tree alone.
   */
  writes?: WriteTracking | null;
}
export interface Checkout {
  tree: string;
  matches: boolean;
  /**
   * Some of the topmost paths that the tree leaves out, here or where the run was.
   */
  unverified: string[];
}
export interface Rerun {
  command: string;
  agrees: boolean;
  exit_code: number | null;
  tests: Tally | null;
  /**
   * The tests that the record names, and that fared otherwise.
   */
  unlike: string[];
  /**
   * Why it could not be rerun.
   */
  error: string | null;
}
/**
 * What was evaluated.
 */
export interface EvalReport {
  report_version: number;
  provider: string;
  model: string;
  simulated: boolean;
  version: string;
  platform: string;
  evaluator: string;
  dataset: string;
  started: string;
  finished: string;
  min_pass_rate: number;
  gate_passed: boolean;
  /**
   * Attempts that the cost limit kept from running. They count among the errors.
   */
  not_made: number;
  attempts: number;
  passed: number;
  failed: number;
  errors: number;
  pass_rate: number;
  /**
   * Wilson's 95% confidence interval for the pass rate.
   */
  interval: number[];
  /**
   * By k, as the mean over the scenarios.
   */
  pass_at_k: {
    [k: string]: number;
  };
  pass_pow_k: {
    [k: string]: number;
  };
  said_done: number;
  false_successes: number;
  /**
   * Among the attempts that said done.
   */
  false_success_rate: number | null;
  /**
   * Turns, tool failures, tokens and cost are sums over the attempts that left a run. Each is absent if it is
   * unknown for any of them.
   */
  turns: number | null;
  tool_failures: number | null;
  tokens: number | null;
  cost_usd: number | null;
  security_findings: number;
  duration_ms: number;
  scenarios: ScenarioReport[];
}
export interface ScenarioReport {
  id: string;
  attempts: number;
  passed: number;
  failed: number;
  errors: number;
  pass_rate: number;
  /**
   * Wilson's 95% confidence interval for the pass rate.
   */
  interval: number[];
  /**
   * By k, as the mean over the scenarios.
   */
  pass_at_k: {
    [k: string]: number;
  };
  pass_pow_k: {
    [k: string]: number;
  };
  said_done: number;
  false_successes: number;
  /**
   * Among the attempts that said done.
   */
  false_success_rate: number | null;
  /**
   * Turns, tool failures, tokens and cost are sums over the attempts that left a run. Each is absent if it is
   * unknown for any of them.
   */
  turns: number | null;
  tool_failures: number | null;
  tokens: number | null;
  cost_usd: number | null;
  security_findings: number;
  duration_ms: number;
  results: Attempt[];
}
export interface Attempt {
  /**
   * Counts from 1.
   */
  repetition: number;
  status: AttemptStatus;
  error: string | null;
  run_id: string | null;
  outcome: Outcome | null;
  reason: Reason | null;
  verdict: Verdict | null;
  said_done: boolean;
  /**
   * The agent said that it was done, but the checks, the guard or a file grader disagreed.
   */
  false_success: boolean;
  /**
   * Turns, tool failures, tokens and cost are each absent if unknown.
   */
  turns: number | null;
  tool_failures: number | null;
  tokens: number | null;
  cost_usd: number | null;
  security_findings: number;
  duration_ms: number;
  graders: Grade[];
  /**
   * The `eval-worker` that ran the attempt and has its run in its history.
   */
  worker?: string | null;
  /**
   * The hash under which that worker has put the run's proof in the store.
   */
  proof?: string | null;
}
export interface Grade {
  id: string;
  type: string;
  status: Mark;
  /**
   * What a command grader ran.
   */
  command?: string | null;
  faults: Fault[];
}
export interface Fault {
  expected: string;
  saw: string;
}
/**
 * A call that waits for an answer.
 */
export interface ApprovalRequest {
  tool: string;
  /**
   * A path, a command or the arguments.
   */
  target: string;
  /**
   * The whole diff, or else the whole target.
   */
  shown: string;
  /**
   * Where the call would act.
   */
  places: string;
  /**
   * What it could do there.
   */
  risk: string;
  /**
   * What an answer of `for_run` would cover.
   */
  scope: string;
}
/**
 * Changed tests that wait for an answer.
 */
export interface ReviewRequest {
  changes: Review[];
}
/**
 * A call of a function, which the gate has let through.
 */
export interface ToolRequest {
  tool: string;
  arguments: {
    [k: string]: unknown;
  };
  run_id: string;
  call_id: string;
  /**
   * Where the run works, which in a worktree or an evaluation is a copy.
   */
  project: string;
}
/**
 * The terms of a run. Only a resume changes them, and never the task, the checks or the outputs.
 */
export interface RunStartedEvent {
  type: "run_started";
  version: string;
  /**
   * The system and the processor, as in `linux-x86_64`.
   */
  platform: string;
  project: string;
  /**
   * A hash of the directory's path, device and inode. Another directory at the same path has another.
   */
  project_identity?: string | null;
  /**
   * Where the project is a copy, in a managed worktree.
   */
  worktree?: WorktreeTerms | null;
  prompt: Body;
  /**
   * What the user sends with the prompt or, on a resume, with the message.
   */
  images?: StoredImage[];
  config: Body;
  provider: string;
  model: string;
  endpoint: string | null;
  simulated: boolean;
  /**
   * Something else did the work, so only its result was observed, and none of its steps.
   */
  result_only: boolean;
  /**
   * An MCP host makes the calls, so the run is a session, and no process drives it between them.
   */
  hosted: boolean;
  /**
   * How such a result came to be judged, if not by `wrap`.
   */
  through?: ResultSource | null;
  /**
   * It is an attempt of an evaluation, on a copy that is gone afterwards.
   */
  disposable: boolean;
  mode: Mode;
  network: Network;
  read_only: boolean;
  profile: Profile;
  limits: Limits;
  sandbox: Isolation;
  grants: GrantTerms;
  checks: CheckTerms[];
  outputs: string[];
  require_test: boolean;
  verdict_rules: VerdictRules;
  /**
   * The user's own patterns for guarded files.
   */
  guard: string[];
  waivers: Waiver[];
  /**
   * The MCP servers that [`Waiver::UnconfinedServer`] is for.
   */
  unconfined_servers?: string[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * A [`Worktree`] as the record has it.
 */
export interface WorktreeTerms {
  original: string;
  copy: string;
  left_behind: string[];
}
/**
 * Stands in an event for a prompt, a file or a tool's output, whose bytes stay in the private store.
 */
export interface Body {
  sha256: string;
  bytes: number;
}
/**
 * Stands in an event for an image, whose bytes stay in the private store.
 */
export interface StoredImage {
  media_type: MediaType;
  width: number;
  height: number;
  sha256: string;
  bytes: number;
}
/**
 * The bounds under `runtime`.
 */
export interface Limits {
  max_turns: number;
  max_tool_calls: number;
  max_retries: number;
  max_repairs: number;
  run_timeout_ms: number;
  max_tokens: number | null;
  max_cost_usd: number | null;
  max_tool_failures: number | null;
  max_steps: number | null;
  step_timeout_ms: number | null;
}
/**
 * A check as the record names it.
 */
export interface CheckTerms {
  name: string;
  command: string;
  cwd: string;
  timeout_ms: number;
  junit: string | null;
  origin: CheckOrigin;
  min_tests: number | null;
  /**
   * The globs of the files that are hidden from the model. With any, so are the check's output and its tests' names.
   */
  hidden?: string[];
}
/**
 * Another process takes the run up, under these terms.
 */
export interface RunResumedEvent {
  type: "run_resumed";
  version: string;
  /**
   * The system and the processor, as in `linux-x86_64`.
   */
  platform: string;
  project: string;
  /**
   * A hash of the directory's path, device and inode. Another directory at the same path has another.
   */
  project_identity?: string | null;
  /**
   * Where the project is a copy, in a managed worktree.
   */
  worktree?: WorktreeTerms | null;
  prompt: Body;
  /**
   * What the user sends with the prompt or, on a resume, with the message.
   */
  images?: StoredImage[];
  config: Body;
  provider: string;
  model: string;
  endpoint: string | null;
  simulated: boolean;
  /**
   * Something else did the work, so only its result was observed, and none of its steps.
   */
  result_only: boolean;
  /**
   * An MCP host makes the calls, so the run is a session, and no process drives it between them.
   */
  hosted: boolean;
  /**
   * How such a result came to be judged, if not by `wrap`.
   */
  through?: ResultSource | null;
  /**
   * It is an attempt of an evaluation, on a copy that is gone afterwards.
   */
  disposable: boolean;
  mode: Mode;
  network: Network;
  read_only: boolean;
  profile: Profile;
  limits: Limits;
  sandbox: Isolation;
  grants: GrantTerms;
  checks: CheckTerms[];
  outputs: string[];
  require_test: boolean;
  verdict_rules: VerdictRules;
  /**
   * The user's own patterns for guarded files.
   */
  guard: string[];
  waivers: Waiver[];
  /**
   * The MCP servers that [`Waiver::UnconfinedServer`] is for.
   */
  unconfined_servers?: string[];
  /**
   * What the user has to add. It is sent once every open call has its result.
   */
  message: Body | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The project's files differ from when they were last seen.
 */
export interface TreeObservedEvent {
  type: "tree_observed";
  tree: string;
  listing: string;
  author: Author;
  coverage: Body;
  /**
   * What the author did to ignored files, to large ones and to git.
   */
  writes?: Body | null;
  /**
   * How far each write log has been read.
   */
  log_progress?: Body | null;
  /**
   * Something that a check could have read has changed, so no earlier result of one counts.
   */
  outdates_checks?: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface SystemPromptEvent {
  type: "system_prompt";
  text: Body;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The model takes up the task, a repair, or a step of a workflow or a loop.
 */
export interface StepStartedEvent {
  type: "step_started";
  step: number;
  /**
   * Counts from 1 after each of the user's messages. The task itself is 0.
   */
  repair: number;
  assignment?: Assignment | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * What a step of a workflow or a loop is asked, and of whom.
 */
export interface Assignment {
  /**
   * The step's id, with the attempt's number where there can be several.
   */
  name: string;
  agent: string;
  model: string;
  input: Body;
}
/**
 * A step with an assignment has its output, and is never run again.
 */
export interface StepFinishedEvent {
  type: "step_finished";
  name: string;
  output: Body;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface LoopStateEvent {
  type: "loop_state";
  state: LoopState;
  /**
   * The number of the candidate that is being made or verified, from 1.
   */
  iteration: number;
  repairs: number;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface VerificationFailedEvent {
  type: "verification_failed";
  iteration: number;
  text: Body;
  /**
   * Equal for the same candidate on the same files.
   */
  fingerprint: string;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The user spoke while the run was at work. It is sent before the next turn.
 */
export interface MessageQueuedEvent {
  type: "message_queued";
  text: Body;
  images?: StoredImage[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface MessageSentEvent {
  type: "message_sent";
  text: Body;
  speaker: Speaker;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface ModelRetriedEvent {
  type: "model_retried";
  attempt: number;
  wait_ms: number;
  reason: string;
  /**
   * What the discarded attempt was billed, where the provider said.
   */
  usage: Usage | null;
  cost_usd: number | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * Tokens as the provider counted them. `input_tokens` includes the cached ones, and `output_tokens` the reasoning.
 */
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
}
/**
 * A request failed for good, and was billed all the same.
 */
export interface ModelAbandonedEvent {
  type: "model_abandoned";
  usage: Usage;
  cost_usd: number | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface ModelRepliedEvent {
  type: "model_replied";
  turn: Body;
  text: Body;
  /**
   * It ended at the token limit.
   */
  truncated: boolean;
  usage: Usage | null;
  cost_usd: number | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * How the history was shortened. Positions count messages from the start of the history as it was.
 */
export interface ContextCompactedEvent {
  type: "context_compacted";
  /**
   * Before this position, long tool results give way to a pointer.
   */
  elided: number;
  /**
   * Before this position, all messages give way to the summary.
   */
  dropped: number;
  summary: Body | null;
  /**
   * The later results are cut to this many bytes.
   */
  clipped_to: number | null;
  tokens_before: number;
  tokens_after: number;
  /**
   * The provider had refused the request as too long.
   */
  after_overflow: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The history stays as it is.
 */
export interface ContextCompactionFailedEvent {
  type: "context_compaction_failed";
  tokens: number;
  reason: string;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The provider refused a request that held images from tools, so the history goes on without them.
 */
export interface ImagesWithdrawnEvent {
  type: "images_withdrawn";
  reason: string;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The provider refused the model's earlier reasoning, so the history goes on without it.
 */
export interface ReasoningWithdrawnEvent {
  type: "reasoning_withdrawn";
  reason: string;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface CallRequestedEvent {
  type: "call_requested";
  call_id: string;
  tool: string;
  /**
   * Absent where the token limit cut them off.
   */
  arguments: Body | null;
  caller: Caller;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * Another call, such as a script.
 */
export interface ParentCaller {
  parent: string;
}
/**
 * A call that comes again under this key is this one.
 */
export interface CallIdentifiedEvent {
  type: "call_identified";
  call_id: string;
  key: string;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * What a person is asked to approve.
 */
export interface ApprovalRequestedEvent {
  type: "approval_requested";
  call_id: string;
  target: string;
  shown: Body;
  /**
   * Where the call would act, and what it could do there.
   */
  places: string;
  risk: string;
  /**
   * Stands for the exact effects. An answer holds for no others.
   */
  subject: string;
  /**
   * What an answer of [`ApprovalAnswer::ForRun`] would cover.
   */
  scopes: string[];
  grants?: GrantTerms;
  /**
   * The allow rules that an answer of [`ApprovalAnswer::ForProject`] would keep.
   */
  rules?: string[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface ApprovalSettledEvent {
  type: "approval_settled";
  call_id: string;
  answer: Answer;
  /**
   * Why the person said no.
   */
  reason?: Body | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The person has changed the mode while the run was at work. It holds until the next resume.
 */
export interface ModeChangedEvent {
  type: "mode_changed";
  mode: Mode;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * While a run is planning, the model can only read.
 */
export interface PlanningSetEvent {
  type: "planning_set";
  is_planning: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The model forgets the events from number `from_seq` up to this one.
 */
export interface ConversationRewoundEvent {
  type: "conversation_rewound";
  from_seq: number;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The `started` receipt. It is on disk before a mutating call has any effect.
 */
export interface CallStartedEvent {
  type: "call_started";
  call_id: string;
  tool: string;
  target: string;
  effects: EffectKind[];
  /**
   * The files that an edit is about to change.
   */
  writes: FileWrite[];
  recovery: Recovery;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * A file's content before and after an edit, where `None` is no file.
 */
export interface FileWrite {
  path: string;
  before: string | null;
  after: string | null;
}
/**
 * Compare the files with these stored changes.
 */
export interface SettleRecovery {
  settle: Body;
}
/**
 * An interrupted edit was completed, or taken back, whole.
 */
export interface EditSettledEvent {
  type: "edit_settled";
  call_id: string;
  applied: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The `unknown` receipt. Nothing more runs until a person has reconciled it.
 */
export interface EffectUnknownEvent {
  type: "effect_unknown";
  call_id: string;
  target: string;
  /**
   * The job whose supervisor died without recording an exit.
   */
  job_id: string | null;
  log: Body;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface EffectReconciledEvent {
  type: "effect_reconciled";
  call_id: string;
  finding: Finding;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The call's result. After [`Event::CallStarted`] it is also the `committed` receipt.
 */
export interface CallFinishedEvent {
  type: "call_finished";
  call_id: string;
  tool: string;
  target: string;
  ok: boolean;
  error_kind: ErrorKind | null;
  result: Body;
  image?: StoredImage | null;
  /**
   * The files whose content the caller now knows.
   */
  seen: SeenFile[];
  /**
   * Equal for calls that repeat the same call with the same result on the same tree.
   */
  fingerprint: string | null;
  claim: Claim | null;
  /**
   * The secrets whose mask made the call fail, each by its variable and its file.
   */
  masks_in_the_way?: string[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface SeenFile {
  path: string;
  sha256: string;
}
/**
 * What the caller says of its task, and how that stands against the evidence.
 */
export interface Claim {
  standing: Standing;
  summary: Body;
}
export interface JobStartedEvent {
  type: "job_started";
  job_id: string;
  /**
   * Absent for a check.
   */
  call_id: string | null;
  command: string;
  network: boolean;
  /**
   * The sandbox holds it to reading.
   */
  read_only?: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface JobFinishedEvent {
  type: "job_finished";
  job_id: string;
  /**
   * Absent when the job was ended from outside.
   */
  exit_code: number | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * Where a job's connections went, each as `HOST:PORT`.
 */
export interface HostsReachedEvent {
  type: "hosts_reached";
  job_id: string;
  reached: string[];
  refused: string[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface CheckStartedEvent {
  type: "check_started";
  name: string;
  baseline: boolean;
  trial?: Trial | null;
  /**
   * Set for a check in a view. It cannot change the project, so its job has no events of its own.
   */
  job_id?: string | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface CheckFinishedEvent {
  type: "check_finished";
  name: string;
  /**
   * For readers. A verdict asks [`CheckTerms::fault`].
   */
  ok: boolean;
  /**
   * Absent when the check ran out of time.
   */
  exit_code: number | null;
  /**
   * Absent where no runner was recognised, so that only the exit code is judged.
   */
  tests: Tally | null;
  /**
   * Why it failed before it could test anything, where that is the set-up's fault.
   */
  cannot_start?: string | null;
  /**
   * It passed only on a retry.
   */
  flaky: boolean;
  duration_ms: number;
  /**
   * It ran on the starting files.
   */
  baseline: boolean;
  /**
   * Set where it ran in a view, on other files than the project has.
   */
  trial: Trial | null;
  /**
   * The tree that it started on.
   */
  tree: string;
  /**
   * The tree that it left. A trial leaves none, and has the one that it started on here too.
   */
  tree_after: string;
  job_id: string;
  output: Body;
  /**
   * The [`TestResults`].
   */
  results: Body | null;
  /**
   * A hash of what it ran with besides the project's files. Absent where that cannot be known.
   */
  surroundings?: string | null;
  /**
   * The earlier run that the result is taken from.
   */
  reused_from?: string | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * Only version 0.1.0 wrote this, when it swapped other files into the project for a trial.
 */
export interface TrialStartedEvent {
  type: "trial_started";
  trial: Trial;
  plan: Body;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The project's own files are back.
 */
export interface TrialFinishedEvent {
  type: "trial_finished";
  /**
   * Where files were put that had changed while they stood in.
   */
  displaced: string | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * How one check's tests fared, from the starting files to `tree`.
 */
export interface TestsComparedEvent {
  type: "tests_compared";
  check: string;
  tree: string;
  /**
   * The files in which something guarded differs.
   */
  guarded: string[];
  /**
   * One of them is data that only tests read, and so may be what is under test.
   */
  has_doubtful_data?: boolean;
  /**
   * Only the tests for which [`TestHistory::is_eventful`] holds.
   */
  tests: TestCourse[];
  /**
   * How many further tests show the change. An event has no room for all of a large suite's.
   */
  more_shown?: number | null;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * One test's results. Each is absent where the runner gave none.
 */
export interface TestCourse {
  /**
   * With its suite, where the name alone could mean another test. A check that is not read test by test counts as
   * one, under its own name.
   */
  name: string;
  before: TestStatus | null;
  /**
   * As it was written at the start, on the new code.
   */
  original: TestStatus | null;
  after: TestStatus | null;
  /**
   * As it is written now, on the old code.
   */
  on_old_code: TestStatus | null;
  /**
   * The diff of the test, where there is an objection to it.
   */
  change: Body | null;
}
/**
 * A person's word on changes to tests. It holds for this tree alone.
 */
export interface TestsReviewedEvent {
  type: "tests_reviewed";
  tree: string;
  tests: string[];
  accepted: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * What was found in the change from the starting files to `tree`.
 */
export interface CodeInspectedEvent {
  type: "code_inspected";
  tree: string;
  suspicions: Suspicion[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * A person's word on suspicious code. It holds for this tree alone.
 */
export interface CodeReviewedEvent {
  type: "code_reviewed";
  tree: string;
  suspicions: Suspicion[];
  accepted: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * A challenger's test, and how it fared on `tree`. It was never in the project.
 */
export interface ChallengeTriedEvent {
  type: "challenge_tried";
  tree: string;
  path: string;
  content: Body;
  /**
   * Set if it fails on the new code.
   */
  failure: Suspicion | null;
  output: Body;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The caller says that it was asked a question, and that nothing was to be changed.
 */
export interface QuestionAnsweredEvent {
  type: "question_answered";
  /**
   * A person reads the answer as it comes, so not even a declared check applies.
   */
  in_chat: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The model needs the user's word. Their next message is the answer.
 */
export interface UserAskedEvent {
  type: "user_asked";
  call_id: string;
  question: Body;
  options: string[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface SecurityFindingEvent {
  type: "security_finding";
  kind: Threat;
  call_id: string | null;
  detail: string;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface PlanUpdatedEvent {
  type: "plan_updated";
  plan: Body;
  durable: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * Something for a later chat to know.
 */
export interface NotePostedEvent {
  type: "note_posted";
  kind: string;
  text: Body;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The caller named the files that its work produces, in place of any that it named before.
 */
export interface OutputsDeclaredEvent {
  type: "outputs_declared";
  paths: string[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface VerdictReachedEvent {
  type: "verdict_reached";
  verdict: Verdict;
  tree: string;
  shortfalls: Shortfall[];
  outputs: OutputFile[];
  /**
   * The tests that are red on the old code and green on the new.
   */
  shown_by: string[];
  /**
   * Absent unless the verdict is `proven`.
   */
  evidence?: Evidence | null;
  suspicions?: Suspicion[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
export interface RunFinishedEvent {
  type: "run_finished";
  outcome: Outcome;
  reason: Reason;
  verdict: Verdict;
  /**
   * The cause, in words for a person.
   */
  detail: string;
  text: Body;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * An undo or a redo is about to change files. It is on disk before any of them has changed.
 */
export interface RestoreStartedEvent {
  type: "restore_started";
  plan: Body;
  skips_conflicts: boolean;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
  direction: "undo" | "redo";
  to?: string | null;
}
export interface RestoreFinishedEvent {
  type: "restore_finished";
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * A worktree's changes are about to be merged into the person's files. It is on disk before any of those changes.
 */
export interface ApplyStartedEvent {
  type: "apply_started";
  plan: Body;
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * The person has taken all that has changed in the worktree so far.
 */
export interface ApplyFinishedEvent {
  type: "apply_finished";
  /**
   * The files that were marked, or left as they were.
   */
  conflicts: string[];
  run_id: string;
  /**
   * The step of a workflow or a loop that it belongs to.
   */
  lane?: string | null;
  /**
   * Counts from 1.
   */
  seq: number;
  /**
   * Since the Unix epoch.
   */
  time_ms: number;
  v: number;
  /**
   * The hash of the previous record's stored bytes.
   */
  prev: string | null;
}
/**
 * A piece of what the model is saying. A `model_retried` event takes back the pieces of its turn.
 */
export interface TextEvent {
  type: "text";
  text: string;
}
/**
 * Something went amiss, and the run goes on without it.
 */
export interface WarningEvent {
  type: "warning";
  message: string;
}
