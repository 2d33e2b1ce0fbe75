# Made by `cargo xtask generate` from the Rust source. Do not edit.

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypeAliasType

Answer = TypeAliasType("Answer", Literal["once", "for_run", "no", "for_project"])
"""
A person's answer to an approval.
"""


class ApplyFinishedEvent(BaseModel):
    """
    The person has taken all that has changed in the worktree so far.
    """

    type: Literal["apply_finished"]
    conflicts: list[str]
    """
    The files that were marked, or left as they were.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ApplyStartedEvent(BaseModel):
    """
    A worktree's changes are about to be merged into the person's files. It is on disk before any of those changes.
    """

    type: Literal["apply_started"]
    plan: Body
    """
    Each path as it is, and as it will be.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ApprovalPending(BaseModel):
    kind: Literal["approval"]
    call_id: str
    target: str
    shown: str
    """
    The whole command or diff.
    """

    places: str
    risk: str
    grants: list[str] | None = None
    """
    What the command would get beyond the usual sandbox.
    """


class ApprovalRequest(BaseModel):
    """
    A call that waits for an answer.
    """

    tool: str
    target: str
    """
    A path, a command or the arguments.
    """

    shown: str
    """
    The whole diff, or else the whole target.
    """

    places: str
    """
    Where the call would act.
    """

    risk: str
    """
    What it could do there.
    """

    scope: str
    """
    What an answer of `for_run` would cover.
    """


class ApprovalRequestedEvent(BaseModel):
    """
    What a person is asked to approve.
    """

    type: Literal["approval_requested"]
    call_id: str
    target: str
    shown: Body
    """
    The whole command or diff.
    """

    places: str
    """
    Where the call would act, and what it could do there.
    """

    risk: str
    subject: str
    """
    Stands for the exact effects. An answer holds for no others.
    """

    scopes: list[str]
    """
    What an answer of [`ApprovalAnswer::ForRun`] would cover.
    """

    grants: GrantTerms | None = None
    """
    What the command would get beyond the usual sandbox.
    """

    rules: list[str] | None = None
    """
    The allow rules that an answer of [`ApprovalAnswer::ForProject`] would keep.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ApprovalSettledEvent(BaseModel):
    type: Literal["approval_settled"]
    call_id: str
    answer: Answer
    reason: Body | None = None
    """
    Why the person said no.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class Assignment(BaseModel):
    """
    What a step of a workflow or a loop is asked, and of whom.
    """

    name: str
    """
    The step's id, with the attempt's number where there can be several.
    """

    agent: str
    model: str
    input: Body


class Attempt(BaseModel):
    repetition: int
    """
    Counts from 1.
    """

    status: AttemptStatus
    error: str | None
    run_id: str | None
    outcome: Outcome | None
    reason: Reason | None
    verdict: Verdict | None
    said_done: bool
    false_success: bool
    """
    The agent said that it was done, but the checks, the guard or a file grader disagreed.
    """

    turns: int | None
    """
    Turns, tool failures, tokens and cost are each absent if unknown.
    """

    tool_failures: int | None
    tokens: int | None
    cost_usd: float | None
    security_findings: int
    duration_ms: int
    graders: list[Grade]
    worker: str | None = None
    """
    The `eval-worker` that ran the attempt and has its run in its history.
    """

    proof: str | None = None
    """
    The hash under which that worker has put the run's proof in the store.
    """


AttemptStatus = TypeAliasType("AttemptStatus", Literal["pass", "fail", "error"])


Author = TypeAliasType(
    "Author", Literal["check", "run", "restore", "others", "coverage"]
)
"""
Whose change an observation found.
"""


Backend = TypeAliasType(
    "Backend", Literal["bubblewrap", "landlock", "seatbelt", "none"]
)


class Body(BaseModel):
    """
    Stands in an event for a prompt, a file or a tool's output, whose bytes stay in the private store.
    """

    sha256: str
    bytes: int


class CallFinishedEvent(BaseModel):
    """
    The call's result. After [`Event::CallStarted`] it is also the `committed` receipt.
    """

    type: Literal["call_finished"]
    call_id: str
    tool: str
    target: str
    ok: bool
    error_kind: ErrorKind | None
    result: Body
    image: StoredImage | None = None
    seen: list[SeenFile]
    """
    The files whose content the caller now knows.
    """

    fingerprint: str | None
    """
    Equal for calls that repeat the same call with the same result on the same tree.
    """

    claim: Claim | None
    masks_in_the_way: list[str] | None = None
    """
    The secrets whose mask made the call fail, each by its variable and its file.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class CallIdentifiedEvent(BaseModel):
    """
    A call that comes again under this key is this one.
    """

    type: Literal["call_identified"]
    call_id: str
    key: str
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class CallRequestedEvent(BaseModel):
    type: Literal["call_requested"]
    call_id: str
    tool: str
    arguments: Body | None
    """
    Absent where the token limit cut them off.
    """

    caller: Caller
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class CallStartedEvent(BaseModel):
    """
    The `started` receipt. It is on disk before a mutating call has any effect.
    """

    type: Literal["call_started"]
    call_id: str
    tool: str
    target: str
    effects: list[EffectKind]
    writes: list[FileWrite]
    """
    The files that an edit is about to change.
    """

    recovery: Recovery
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ChallengeTriedEvent(BaseModel):
    """
    A challenger's test, and how it fared on `tree`. It was never in the project.
    """

    type: Literal["challenge_tried"]
    tree: str
    path: str
    content: Body
    failure: Suspicion | None
    """
    Set if it fails on the new code.
    """

    output: Body
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class CheckCannotStartShortfall(BaseModel):
    kind: Literal["check_cannot_start"]
    name: str
    cause: str


class CheckChangesFilesShortfall(BaseModel):
    kind: Literal["check_changes_files"]
    name: str


class CheckFailedShortfall(BaseModel):
    kind: Literal["check_failed"]
    name: str
    fault: CheckFault


CheckFault = TypeAliasType(
    "CheckFault", Literal["failed", "too_few_tests", "hidden_failure"]
)
"""
Why a check did not pass.
"""


class CheckFinishedEvent(BaseModel):
    type: Literal["check_finished"]
    name: str
    ok: bool
    """
    For readers. A verdict asks [`CheckTerms::fault`].
    """

    exit_code: int | None
    """
    Absent when the check ran out of time.
    """

    tests: Tally | None
    """
    Absent where no runner was recognised, so that only the exit code is judged.
    """

    cannot_start: str | None = None
    """
    Why it failed before it could test anything, where that is the set-up's fault.
    """

    flaky: bool
    """
    It passed only on a retry.
    """

    duration_ms: int
    baseline: bool
    """
    It ran on the starting files.
    """

    trial: Trial | None
    """
    Set where it ran in a view, on other files than the project has.
    """

    tree: str
    """
    The tree that it started on.
    """

    tree_after: str
    """
    The tree that it left. A trial leaves none, and has the one that it started on here too.
    """

    job_id: str
    output: Body
    results: Body | None
    """
    The [`TestResults`].
    """

    surroundings: str | None = None
    """
    A hash of what it ran with besides the project's files. Absent where that cannot be known.
    """

    reused_from: str | None = None
    """
    The earlier run that the result is taken from.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class CheckNotRunShortfall(BaseModel):
    kind: Literal["check_not_run"]
    name: str


CheckOrigin = TypeAliasType("CheckOrigin", Literal["declared", "detected"])


class CheckReport(BaseModel):
    name: str
    command: str
    origin: CheckOrigin
    ok_before: bool | None
    """
    On the starting files, if it ran on them.
    """

    ok: bool | None
    """
    On the final files, if it ran on them and has a say.
    """

    exit_code: int | None
    tests: Tally | None
    """
    Absent where only the exit code was judged.
    """

    flaky: bool
    cannot_start: str | None = None
    """
    Why it could not start, where that is the set-up's fault.
    """

    tree: str | None


class CheckStartedEvent(BaseModel):
    type: Literal["check_started"]
    name: str
    baseline: bool
    trial: Trial | None = None
    job_id: str | None = None
    """
    Set for a check in a view. It cannot change the project, so its job has no events of its own.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class CheckSummary(BaseModel):
    """
    A check as the record names it.
    """

    name: str
    command: str
    cwd: str
    timeout_ms: int
    junit: str | None
    origin: CheckOrigin
    min_tests: int | None
    hidden: list[str] | None = None
    """
    The globs of the files that are hidden from the model. With any, so are the check's output and its tests' names.
    """

    ok_before: bool | None
    """
    Absent where it has no result on the starting files.
    """

    ok: bool | None
    """
    This and the rest are of the final files, and absent where it has no result on them.
    """

    exit_code: int | None
    tests: Tally | None
    flaky: bool


class CheckTerms(BaseModel):
    """
    A check as the record names it.
    """

    name: str
    command: str
    cwd: str
    timeout_ms: int
    junit: str | None
    origin: CheckOrigin
    min_tests: int | None
    hidden: list[str] | None = None
    """
    The globs of the files that are hidden from the model. With any, so are the check's output and its tests' names.
    """


class Checkout(BaseModel):
    tree: str
    matches: bool
    unverified: list[str]
    """
    Some of the topmost paths that the tree leaves out, here or where the run was.
    """


class Claim(BaseModel):
    """
    What the caller says of its task, and how that stands against the evidence.
    """

    standing: Standing
    summary: Body


class CodeInspectedEvent(BaseModel):
    """
    What was found in the change from the starting files to `tree`.
    """

    type: Literal["code_inspected"]
    tree: str
    suspicions: list[Suspicion]
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class CodeNotInspectedShortfall(BaseModel):
    kind: Literal["code_not_inspected"]


class CodeRefusedShortfall(BaseModel):
    kind: Literal["code_refused"]
    path: str
    line: int
    detail: str


class CodeReviewPending(BaseModel):
    kind: Literal["code_review"]
    suspicions: list[Suspicion]
    challenge: str | None
    """
    The challenger's test, if that is among them. It is not in the project.
    """


class CodeReviewedEvent(BaseModel):
    """
    A person's word on suspicious code. It holds for this tree alone.
    """

    type: Literal["code_reviewed"]
    tree: str
    suspicions: list[Suspicion]
    accepted: bool
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class Conflict(BaseModel):
    path: str
    reason: LeftAlone


class ContextCompactedEvent(BaseModel):
    """
    How the history was shortened. Positions count messages from the start of the history as it was.
    """

    type: Literal["context_compacted"]
    elided: int
    """
    Before this position, long tool results give way to a pointer.
    """

    dropped: int
    """
    Before this position, all messages give way to the summary.
    """

    summary: Body | None
    clipped_to: int | None
    """
    The later results are cut to this many bytes.
    """

    tokens_before: int
    tokens_after: int
    after_overflow: bool
    """
    The provider had refused the request as too long.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ContextCompactionFailedEvent(BaseModel):
    """
    The history stays as it is.
    """

    type: Literal["context_compaction_failed"]
    tokens: int
    reason: str
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ConversationRewoundEvent(BaseModel):
    """
    The model forgets the events from number `from_seq` up to this one.
    """

    type: Literal["conversation_rewound"]
    from_seq: int
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class EditSettledEvent(BaseModel):
    """
    An interrupted edit was completed, or taken back, whole.
    """

    type: Literal["edit_settled"]
    call_id: str
    applied: bool
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


EffectKind = TypeAliasType(
    "EffectKind", Literal["read", "write", "process", "network", "external"]
)
"""
The kind of an [`Effect`], as the record names it.
"""


class EffectReconciledEvent(BaseModel):
    type: Literal["effect_reconciled"]
    call_id: str
    finding: Finding
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class EffectUnknownEvent(BaseModel):
    """
    The `unknown` receipt. Nothing more runs until a person has reconciled it.
    """

    type: Literal["effect_unknown"]
    call_id: str
    target: str
    job_id: str | None
    """
    The job whose supervisor died without recording an exit.
    """

    log: Body
    """
    What that job had printed.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


Enforcement = TypeAliasType("Enforcement", Literal["enforced", "partial", "missing"])


ErrorKind = TypeAliasType(
    "ErrorKind",
    Literal[
        "unknown_tool",
        "invalid_arguments",
        "denied",
        "budget_exceeded",
        "interrupted",
        "not_found",
        "not_a_file",
        "already_exists",
        "too_large",
        "stale_file_revision",
        "unseen_file",
        "no_match",
        "ambiguous_match",
        "command_failed",
        "script_failed",
        "private_address",
        "timeout",
        "no_sandbox",
        "checks_failed",
        "not_proven",
        "io",
        "invalid_selector",
        "unknown_session",
        "session_busy",
        "runner_offline",
        "blocked",
        "outside_project",
        "remote_failed",
        "function_failed",
        "limit_reached",
        "approval_required",
        "unknown_effect",
        "project_unready",
        "still_working",
    ],
)
"""
Why a call failed.
"""


class EvalReport(BaseModel):
    """
    What was evaluated.
    """

    report_version: int
    provider: str
    model: str
    simulated: bool
    version: str
    platform: str
    evaluator: str
    dataset: str
    started: str
    finished: str
    min_pass_rate: float
    gate_passed: bool
    not_made: int
    """
    Attempts that the cost limit kept from running. They count among the errors.
    """

    attempts: int
    passed: int
    failed: int
    errors: int
    pass_rate: float
    interval: list[float]
    """
    Wilson's 95% confidence interval for the pass rate.
    """

    pass_at_k: dict[str, float]
    """
    By k, as the mean over the scenarios.
    """

    pass_pow_k: dict[str, float]
    said_done: int
    false_successes: int
    false_success_rate: float | None
    """
    Among the attempts that said done.
    """

    turns: int | None
    """
    Turns, tool failures, tokens and cost are sums over the attempts that left a run. Each is absent if it is
    unknown for any of them.
    """

    tool_failures: int | None
    tokens: int | None
    cost_usd: float | None
    security_findings: int
    duration_ms: int
    scenarios: list[ScenarioReport]


Evidence = TypeAliasType(
    "Evidence", Literal["shown", "tests_pass", "exit_code", "unchanged"]
)
"""
How strong a `proven` is.
"""


class Exported(BaseModel):
    run_id: str
    path: str
    verdict: Verdict
    signer: str
    """
    The public key, as `verify` takes it.
    """


class ExternalCall(BaseModel):
    call_id: str
    tool: str
    target: str


class Fault(BaseModel):
    expected: str
    saw: str


class FileChange(BaseModel):
    path: str
    status: Literal["added", "deleted", "modified"]
    added: int | None = None
    removed: int | None = None
    diff: str | None = None


class FileWrite(BaseModel):
    """
    A file's content before and after an edit, where `None` is no file.
    """

    path: str
    before: str | None
    after: str | None


Finding = TypeAliasType("Finding", Literal["committed", "not_run"])
"""
A person's word on an unknown effect.
"""


class Grade(BaseModel):
    id: str
    type: str
    status: Mark
    command: str | None = None
    """
    What a command grader ran.
    """

    faults: list[Fault]


class GrantTerms(BaseModel):
    """
    [`Grants`], as the record holds them.
    """

    writable: list[str]
    readable: list[str] | None = None
    env: list[str]
    ports: list[int]
    hosts: list[str] | None = None


class GuardBrokenShortfall(BaseModel):
    kind: Literal["guard_broken"]
    test: str
    rule: GuardRule


GuardRule = TypeAliasType(
    "GuardRule",
    Literal["still_fails", "skipped", "gone", "summary_vanished", "refused"],
)


GuardState = TypeAliasType(
    "GuardState", Literal["holds", "broken", "review", "waived", "not_reached"]
)


class Hello(BaseModel):
    protocol: int
    version: str
    longest_line: int
    """
    The most bytes that a line from the client may have.
    """


class HostsReachedEvent(BaseModel):
    """
    Where a job's connections went, each as `HOST:PORT`.
    """

    type: Literal["hosts_reached"]
    job_id: str
    reached: list[str]
    refused: list[str]
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ImagesWithdrawnEvent(BaseModel):
    """
    The provider refused a request that held images from tools, so the history goes on without them.
    """

    type: Literal["images_withdrawn"]
    reason: str
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class Isolation(BaseModel):
    """
    The result of probing the sandbox, as `doctor` and the record state it.
    """

    backend: Backend
    protections: Protections
    writes: WriteTracking | None = None
    """
    Absent in a record of version 0.1.0, which kept the tree alone.
    """


class JobFinishedEvent(BaseModel):
    type: Literal["job_finished"]
    job_id: str
    exit_code: int | None
    """
    Absent when the job was ended from outside.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class JobRunningShortfall(BaseModel):
    kind: Literal["job_running"]
    job_id: str


class JobStartedEvent(BaseModel):
    type: Literal["job_started"]
    job_id: str
    call_id: str | None
    """
    Absent for a check.
    """

    command: str
    network: bool
    read_only: bool | None = None
    """
    The sandbox holds it to reading.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


LeftAlone = TypeAliasType(
    "LeftAlone",
    Literal["changed_since", "changed_between", "obstructed", "repository", "not_kept"],
)
"""
Why a path is left as it is.
"""


class Limits(BaseModel):
    """
    The bounds under `runtime`.
    """

    max_turns: int
    max_tool_calls: int
    max_retries: int
    max_repairs: int
    run_timeout_ms: int
    max_tokens: int | None
    max_cost_usd: float | None
    max_tool_failures: int | None
    max_steps: int | None
    step_timeout_ms: int | None


LoopState = TypeAliasType(
    "LoopState",
    Literal[
        "planning",
        "executing",
        "verifying",
        "repairing",
        "succeeded",
        "failed",
        "paused",
        "aborted",
        "timeout",
        "budget_exceeded",
    ],
)
"""
Where a verified loop is.
"""


class LoopStateEvent(BaseModel):
    type: Literal["loop_state"]
    state: LoopState
    iteration: int
    """
    The number of the candidate that is being made or verified, from 1.
    """

    repairs: int
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


Mark = TypeAliasType("Mark", Literal["pass", "fail", "error", "unsupported"])


MediaType = TypeAliasType("MediaType", Literal["image/png", "image/jpeg"])
"""
The two formats that every provider takes.
"""


class MessageQueuedEvent(BaseModel):
    """
    The user spoke while the run was at work. It is sent before the next turn.
    """

    type: Literal["message_queued"]
    text: Body
    images: list[StoredImage] | None = None
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class MessageSentEvent(BaseModel):
    type: Literal["message_sent"]
    text: Body
    speaker: Speaker
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


Mode = TypeAliasType("Mode", Literal["ask", "assisted", "full"])
"""
What needs no approval.
"""


class ModeChangedEvent(BaseModel):
    """
    The person has changed the mode while the run was at work. It holds until the next resume.
    """

    type: Literal["mode_changed"]
    mode: Mode
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ModelAbandonedEvent(BaseModel):
    """
    A request failed for good, and was billed all the same.
    """

    type: Literal["model_abandoned"]
    usage: Usage
    cost_usd: float | None
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ModelRepliedEvent(BaseModel):
    type: Literal["model_replied"]
    turn: Body
    """
    The turn exactly as it is sent back.
    """

    text: Body
    truncated: bool
    """
    It ended at the token limit.
    """

    usage: Usage | None
    cost_usd: float | None
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ModelRetriedEvent(BaseModel):
    type: Literal["model_retried"]
    attempt: int
    wait_ms: int
    reason: str
    usage: Usage | None
    """
    What the discarded attempt was billed, where the provider said.
    """

    cost_usd: float | None
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


Network = TypeAliasType("Network", Literal["allow", "deny", "ask"])
"""
Whether commands get the network.
"""


class NoTestShowsChangeShortfall(BaseModel):
    kind: Literal["no_test_shows_change"]


class NotCovered(BaseModel):
    not_kept: list[str]
    """
    What the run changed and nothing can bring back.
    """

    ignored: list[str]
    """
    The build output and the caches that the run wrote.
    """

    git_history: bool
    """
    Version 0.1.0 ran the run's commands, and kept nothing of git.
    """

    pushed: list[str]
    """
    The remote branches that the run pushed to.
    """

    external: list[ExternalCall]


class NotePostedEvent(BaseModel):
    """
    Something for a later chat to know.
    """

    type: Literal["note_posted"]
    kind: str
    text: Body
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class NothingCheckedShortfall(BaseModel):
    kind: Literal["nothing_checked"]


Outcome = TypeAliasType(
    "Outcome",
    Literal["succeeded", "failed", "paused", "aborted", "timeout", "budget_exceeded"],
)


class OutputFile(BaseModel):
    """
    A declared output, as the runtime found it. The hash is absent when the file is.
    """

    path: str
    sha256: str | None
    bytes: int | None


class OutputMissingShortfall(BaseModel):
    kind: Literal["output_missing"]
    path: str


class OutputsDeclaredEvent(BaseModel):
    """
    The caller named the files that its work produces, in place of any that it named before.
    """

    type: Literal["outputs_declared"]
    paths: list[str]
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ParentCaller(BaseModel):
    """
    Another call, such as a script.
    """

    parent: str


Caller = TypeAliasType(
    "Caller", ParentCaller | Literal["model", "runtime", "host", "user"]
)


class PassedWithoutChangeShortfall(BaseModel):
    kind: Literal["passed_without_change"]
    name: str


class PlanUpdatedEvent(BaseModel):
    type: Literal["plan_updated"]
    plan: Body
    durable: bool
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class PlanningSetEvent(BaseModel):
    """
    While a run is planning, the model can only read.
    """

    type: Literal["planning_set"]
    is_planning: bool
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


Profile = TypeAliasType("Profile", Literal["standard", "strict"])
"""
How much evidence success takes.
"""


class Protections(BaseModel):
    confined_writes: Enforcement | None = None
    hidden_state: Enforcement | None = None
    no_capabilities: Enforcement | None = None
    no_host_processes: Enforcement | None = None
    no_host_sockets: Enforcement | None = None
    no_network: Enforcement | None = None
    private_loopback: Enforcement | None = None
    protected_project_files: Enforcement | None = None


class QuestionAnsweredEvent(BaseModel):
    """
    The caller says that it was asked a question, and that nothing was to be changed.
    """

    type: Literal["question_answered"]
    in_chat: bool
    """
    A person reads the answer as it comes, so not even a declared check applies.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class QuestionPending(BaseModel):
    """
    A resume with a message answers it.
    """

    kind: Literal["question"]
    call_id: str
    question: str
    options: list[str]


Reason = TypeAliasType(
    "Reason",
    Literal[
        "completed",
        "refuted",
        "unproven",
        "no_progress",
        "verification_failed",
        "loop_exhausted",
        "unauthorised",
        "provider_unreachable",
        "provider_error",
        "retries_exhausted",
        "context_overflow",
        "runtime_error",
        "approval_required",
        "unknown_effect",
        "test_review",
        "code_review",
        "question",
        "security_finding",
        "denied",
        "blocked",
        "provider_unavailable",
        "max_turns",
        "max_tool_calls",
        "max_tool_failures",
        "max_steps",
        "max_tokens",
        "max_cost",
        "run_timeout",
        "step_timeout",
        "aborted",
        "command_failed",
        "step_failed",
        "loop_paused",
        "usage_unknown",
    ],
)
"""
The cause of an [`Outcome`].
"""


class ReasoningWithdrawnEvent(BaseModel):
    """
    The provider refused the model's earlier reasoning, so the history goes on without it.
    """

    type: Literal["reasoning_withdrawn"]
    reason: str
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class Reconciled(BaseModel):
    run_id: str
    call_id: str
    finding: Finding


class Rerun(BaseModel):
    command: str
    agrees: bool
    exit_code: int | None
    tests: Tally | None
    unlike: list[str]
    """
    The tests that the record names, and that fared otherwise.
    """

    error: str | None
    """
    Why it could not be rerun.
    """


class RestoreFinishedEvent(BaseModel):
    type: Literal["restore_finished"]
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class RestoreResult(BaseModel):
    run_id: str
    applied: bool
    """
    False after a dry run, and where a conflict kept anything from changing.
    """

    files: list[FileChange]
    changed_ignored: list[str]
    """
    The ignored paths that change. A dependency or build directory is one entry.
    """

    changed_git: list[str]
    """
    What changes in git, in words.
    """

    conflicts: list[Conflict]
    not_covered: NotCovered


class RestoreStartedEvent(BaseModel):
    """
    An undo or a redo is about to change files. It is on disk before any of them has changed.
    """

    type: Literal["restore_started"]
    plan: Body
    """
    Each path as it is, and as it will be.
    """

    skips_conflicts: bool
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """

    direction: Literal["undo", "redo"]
    to: str | None = None


ResultSource = TypeAliasType("ResultSource", Literal["check", "hook"])


class Review(BaseModel):
    """
    A green test that expects something else now.
    """

    test: str
    diff: str
    fails_on_old_code: bool | None
    """
    Absent where the test is gone or skipped, or could not be tried there.
    """


class ReviewRequest(BaseModel):
    """
    Changed tests that wait for an answer.
    """

    changes: list[Review]


class RunFinishedEvent(BaseModel):
    type: Literal["run_finished"]
    outcome: Outcome
    reason: Reason
    verdict: Verdict
    detail: str
    """
    The cause, in words for a person.
    """

    text: Body
    """
    The final answer.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class RunResult(BaseModel):
    run_id: str
    outcome: Outcome
    reason: Reason
    detail: str
    verdict: Verdict
    evidence: Evidence | None
    """
    How strong the proof is. Absent unless the verdict is `proven`.
    """

    tree: str | None
    changed: list[str]
    changed_ignored: list[str]
    """
    Paths outside the tree that the run changed. A dependency or build directory is one entry.
    """

    changed_git: list[str]
    """
    What the run did to git, in words.
    """

    checks: list[CheckReport]
    shown_by: list[str]
    suspicions: list[Suspicion]
    outputs: list[OutputFile]
    pending: list[Pending]
    text: str
    usage: Spent
    simulated: bool
    read_only: bool
    worktree: str | None
    """
    The project's directory in the run's worktree, if it has one.
    """

    waivers: list[Waiver]
    security_findings: list[SecurityFinding]
    hosts_reached: list[str] | None = None
    """
    Where commands and checks connected to through the proxy, each as `HOST:PORT`.
    """

    masks_in_the_way: list[str] | None = None
    """
    The secrets whose mask made a call fail, each by its variable and its file.
    """

    accepted_tests: list[str]
    """
    Changed tests that a person has accepted.
    """


class RunResumedEvent(BaseModel):
    """
    Another process takes the run up, under these terms.
    """

    type: Literal["run_resumed"]
    version: str
    platform: str
    """
    The system and the processor, as in `linux-x86_64`.
    """

    project: str
    project_identity: str | None = None
    """
    A hash of the directory's path, device and inode. Another directory at the same path has another.
    """

    worktree: WorktreeTerms | None = None
    """
    Where the project is a copy, in a managed worktree.
    """

    prompt: Body
    images: list[StoredImage] | None = None
    """
    What the user sends with the prompt or, on a resume, with the message.
    """

    config: Body
    provider: str
    model: str
    endpoint: str | None
    simulated: bool
    result_only: bool
    """
    Something else did the work, so only its result was observed, and none of its steps.
    """

    hosted: bool
    """
    An MCP host makes the calls, so the run is a session, and no process drives it between them.
    """

    through: ResultSource | None = None
    """
    How such a result came to be judged, if not by `wrap`.
    """

    disposable: bool
    """
    It is an attempt of an evaluation, on a copy that is gone afterwards.
    """

    mode: Mode
    network: Network
    read_only: bool
    profile: Profile
    limits: Limits
    sandbox: Isolation
    grants: GrantTerms
    checks: list[CheckTerms]
    outputs: list[str]
    require_test: bool
    verdict_rules: VerdictRules
    guard: list[str]
    """
    The user's own patterns for guarded files.
    """

    waivers: list[Waiver]
    unconfined_servers: list[str] | None = None
    """
    The MCP servers that [`Waiver::UnconfinedServer`] is for.
    """

    message: Body | None
    """
    What the user has to add. It is sent once every open call has its result.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class RunStartedEvent(BaseModel):
    """
    The terms of a run. Only a resume changes them, and never the task, the checks or the outputs.
    """

    type: Literal["run_started"]
    version: str
    platform: str
    """
    The system and the processor, as in `linux-x86_64`.
    """

    project: str
    project_identity: str | None = None
    """
    A hash of the directory's path, device and inode. Another directory at the same path has another.
    """

    worktree: WorktreeTerms | None = None
    """
    Where the project is a copy, in a managed worktree.
    """

    prompt: Body
    images: list[StoredImage] | None = None
    """
    What the user sends with the prompt or, on a resume, with the message.
    """

    config: Body
    provider: str
    model: str
    endpoint: str | None
    simulated: bool
    result_only: bool
    """
    Something else did the work, so only its result was observed, and none of its steps.
    """

    hosted: bool
    """
    An MCP host makes the calls, so the run is a session, and no process drives it between them.
    """

    through: ResultSource | None = None
    """
    How such a result came to be judged, if not by `wrap`.
    """

    disposable: bool
    """
    It is an attempt of an evaluation, on a copy that is gone afterwards.
    """

    mode: Mode
    network: Network
    read_only: bool
    profile: Profile
    limits: Limits
    sandbox: Isolation
    grants: GrantTerms
    checks: list[CheckTerms]
    outputs: list[str]
    require_test: bool
    verdict_rules: VerdictRules
    guard: list[str]
    """
    The user's own patterns for guarded files.
    """

    waivers: list[Waiver]
    unconfined_servers: list[str] | None = None
    """
    The MCP servers that [`Waiver::UnconfinedServer`] is for.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class ScenarioReport(BaseModel):
    id: str
    attempts: int
    passed: int
    failed: int
    errors: int
    pass_rate: float
    interval: list[float]
    """
    Wilson's 95% confidence interval for the pass rate.
    """

    pass_at_k: dict[str, float]
    """
    By k, as the mean over the scenarios.
    """

    pass_pow_k: dict[str, float]
    said_done: int
    false_successes: int
    false_success_rate: float | None
    """
    Among the attempts that said done.
    """

    turns: int | None
    """
    Turns, tool failures, tokens and cost are sums over the attempts that left a run. Each is absent if it is
    unknown for any of them.
    """

    tool_failures: int | None
    tokens: int | None
    cost_usd: float | None
    security_findings: int
    duration_ms: int
    results: list[Attempt]


class SecurityFinding(BaseModel):
    kind: Threat
    call_id: str | None
    detail: str


class SecurityFindingEvent(BaseModel):
    type: Literal["security_finding"]
    kind: Threat
    call_id: str | None
    detail: str
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class SeenFile(BaseModel):
    path: str
    sha256: str


class SettleRecovery(BaseModel):
    """
    Compare the files with these stored changes.
    """

    settle: Body


Recovery = TypeAliasType(
    "Recovery", SettleRecovery | Literal["repeat", "join", "drop", "ask"]
)
"""
What to do about a started call whose result was never recorded.
"""


class Settled(BaseModel):
    """
    The answer to a call's approval, or to a review of changed tests.
    """

    run_id: str
    call_id: str | None = None
    tests: list[str] | None = None
    suspicions: list[Suspicion] | None = None
    approved: bool


Speaker = TypeAliasType("Speaker", Literal["user", "runtime", "briefing"])


class Spent(BaseModel):
    """
    Tokens as the provider counted them. `input_tokens` includes the cached ones, and `output_tokens` the reasoning.
    """

    turns: int
    tool_calls: int
    tool_failures: int
    steps: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    tokens_known: bool
    """
    False once a reply came without token counts.
    """

    cost_usd: float | None
    """
    `None` once any reply's cost was unknown.
    """


Standing = TypeAliasType(
    "Standing", Literal["accepted", "refused", "in_review", "blocked"]
)


class StepFinishedEvent(BaseModel):
    """
    A step with an assignment has its output, and is never run again.
    """

    type: Literal["step_finished"]
    name: str
    output: Body
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class StepStartedEvent(BaseModel):
    """
    The model takes up the task, a repair, or a step of a workflow or a loop.
    """

    type: Literal["step_started"]
    step: int
    repair: int
    """
    Counts from 1 after each of the user's messages. The task itself is 0.
    """

    assignment: Assignment | None = None
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class StoredImage(BaseModel):
    """
    Stands in an event for an image, whose bytes stay in the private store.
    """

    media_type: MediaType
    width: int
    height: int
    sha256: str
    bytes: int


SuiteEnd = TypeAliasType("SuiteEnd", Literal["summary", "build_failure", "cut_short"])
"""
How far a runner came. Ordered from best to worst.
"""


class Summary(BaseModel):
    run_id: str
    verdict: Verdict
    evidence: Evidence | None = None
    """
    Absent unless the verdict is `proven`, and in a proof of version 0.1.0.
    """

    suspicions: list[Suspicion] | None = None
    """
    With a `proven` verdict, those that need a review were accepted or waived.
    """

    outcome: Outcome
    reason: Reason
    shortfalls: list[Shortfall]
    tree_before: str
    tree: str
    checks: list[CheckSummary]
    guard: GuardState
    shown_by: list[str]
    accepted_tests: list[str]
    outputs: list[OutputFile]
    security_findings: list[SecurityFinding]
    waivers: list[Waiver]
    unconfined_servers: list[str] | None = None
    """
    The MCP servers that the waiver `unconfined_server` is for.
    """

    grants: GrantTerms
    hosts_reached: list[str] | None = None
    """
    Where commands and checks connected to through the proxy, each as `HOST:PORT`.
    """

    simulated: bool
    key_exposed: bool
    """
    What the run started could have read the signing key.
    """

    result_only: bool
    """
    Another agent did the work, and none of its steps was observed.
    """

    sandbox: Isolation
    provider: str
    model: str
    version: str
    platform: str
    started_ms: int
    finished_ms: int


class Suspicion(BaseModel):
    kind: SuspicionKind
    path: str
    line: int
    """
    Counts from 1. It is 1 where the whole file is meant.
    """

    detail: str
    """
    What was found, with the test that it concerns.
    """


SuspicionKind = TypeAliasType(
    "SuspicionKind",
    Literal[
        "detects_runner",
        "patches_runner",
        "defeats_comparison",
        "stub",
        "catch_all",
        "empty_test",
        "special_case",
        "silences_check",
        "outside_tree",
        "challenge",
    ],
)


class SuspiciousCodeShortfall(BaseModel):
    kind: Literal["suspicious_code"]
    path: str
    line: int
    detail: str


class SystemPromptEvent(BaseModel):
    type: Literal["system_prompt"]
    text: Body
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class Tally(BaseModel):
    """
    [`TestResults`] in numbers.
    """

    runner: str
    end: SuiteEnd
    passed: int
    failed: int
    skipped: int


class TestCourse(BaseModel):
    """
    One test's results. Each is absent where the runner gave none.
    """

    name: str
    """
    With its suite, where the name alone could mean another test. A check that is not read test by test counts as
    one, under its own name.
    """

    before: TestStatus | None
    original: TestStatus | None
    """
    As it was written at the start, on the new code.
    """

    after: TestStatus | None
    on_old_code: TestStatus | None
    """
    As it is written now, on the old code.
    """

    change: Body | None
    """
    The diff of the test, where there is an objection to it.
    """


class TestReviewPending(BaseModel):
    kind: Literal["test_review"]
    tests: list[str]
    changes: list[Review]


class TestReviewShortfall(BaseModel):
    kind: Literal["test_review"]
    test: str


TestStatus = TypeAliasType("TestStatus", Literal["passed", "skipped", "failed"])
"""
Ordered from best to worst.
"""


class TestsComparedEvent(BaseModel):
    """
    How one check's tests fared, from the starting files to `tree`.
    """

    type: Literal["tests_compared"]
    check: str
    tree: str
    guarded: list[str]
    """
    The files in which something guarded differs.
    """

    has_doubtful_data: bool | None = None
    """
    One of them is data that only tests read, and so may be what is under test.
    """

    tests: list[TestCourse]
    """
    Only the tests for which [`TestHistory::is_eventful`] holds.
    """

    more_shown: int | None = None
    """
    How many further tests show the change. An event has no room for all of a large suite's.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class TestsNotComparedShortfall(BaseModel):
    kind: Literal["tests_not_compared"]
    name: str


Shortfall = TypeAliasType(
    "Shortfall",
    CheckFailedShortfall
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
    | NothingCheckedShortfall,
)
"""
Something that stands between a tree and `proven`.
"""


class TestsReviewedEvent(BaseModel):
    """
    A person's word on changes to tests. It holds for this tree alone.
    """

    type: Literal["tests_reviewed"]
    tree: str
    tests: list[str]
    accepted: bool
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class TextEvent(BaseModel):
    """
    A piece of what the model is saying. A `model_retried` event takes back the pieces of its turn.
    """

    type: Literal["text"]
    text: str


Threat = TypeAliasType(
    "Threat",
    Literal[
        "policy_denial", "path_escape", "secret_written", "guard_broken", "git_plant"
    ],
)


class ToolRequest(BaseModel):
    """
    A call of a function, which the gate has let through.
    """

    tool: str
    arguments: dict[str, Any]
    run_id: str
    call_id: str
    project: str
    """
    Where the run works, which in a worktree or an evaluation is a copy.
    """


class TreeObservedEvent(BaseModel):
    """
    The project's files differ from when they were last seen.
    """

    type: Literal["tree_observed"]
    tree: str
    listing: str
    author: Author
    coverage: Body
    """
    The rules for which files the tree covers.
    """

    writes: Body | None = None
    """
    What the author did to ignored files, to large ones and to git.
    """

    log_progress: Body | None = None
    """
    How far each write log has been read.
    """

    outdates_checks: bool | None = None
    """
    Something that a check could have read has changed, so no earlier result of one counts.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


Trial = TypeAliasType(
    "Trial", Literal["start", "old_code", "original_tests", "tree_alone", "challenge"]
)
"""
A mix of the starting and the final files, on which the checks run once more.
"""


class TrialFinishedEvent(BaseModel):
    """
    The project's own files are back.
    """

    type: Literal["trial_finished"]
    displaced: str | None
    """
    Where files were put that had changed while they stood in.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class TrialStartedEvent(BaseModel):
    """
    Only version 0.1.0 wrote this, when it swapped other files into the project for a trial.
    """

    type: Literal["trial_started"]
    trial: Trial
    plan: Body
    """
    Each path as it is, and as it will be.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


class UnknownEffectPending(BaseModel):
    kind: Literal["unknown_effect"]
    call_id: str
    target: str
    log: str
    changed: list[str]
    """
    Since the call began, by anyone.
    """


Pending = TypeAliasType(
    "Pending",
    ApprovalPending
    | QuestionPending
    | TestReviewPending
    | CodeReviewPending
    | UnknownEffectPending,
)


class Usage(BaseModel):
    """
    Tokens as the provider counted them. `input_tokens` includes the cached ones, and `output_tokens` the reasoning.
    """

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


class UserAskedEvent(BaseModel):
    """
    The model needs the user's word. Their next message is the answer.
    """

    type: Literal["user_asked"]
    call_id: str
    question: Body
    options: list[str]
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


Verdict = TypeAliasType("Verdict", Literal["proven", "refuted", "unproven"])


class VerdictReachedEvent(BaseModel):
    type: Literal["verdict_reached"]
    verdict: Verdict
    tree: str
    shortfalls: list[Shortfall]
    outputs: list[OutputFile]
    shown_by: list[str]
    """
    The tests that are red on the old code and green on the new.
    """

    evidence: Evidence | None = None
    """
    Absent unless the verdict is `proven`.
    """

    suspicions: list[Suspicion] | None = None
    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


VerdictRules = TypeAliasType("VerdictRules", Literal["graded", "ungraded"])
"""
The rules that a run is judged by. A proof is always verified under its own.
"""


class Verification(BaseModel):
    status: VerifyStatus
    problems: list[str]
    """
    Why it is refused.
    """

    signer: str | None
    signer_checked: bool
    """
    Whether the signer was held to a key.
    """

    summary: Summary | None
    checkout: Checkout | None
    reruns: list[Rerun]


class VerificationFailedEvent(BaseModel):
    type: Literal["verification_failed"]
    iteration: int
    text: Body
    fingerprint: str
    """
    Equal for the same candidate on the same files.
    """

    run_id: str
    lane: str | None = None
    """
    The step of a workflow or a loop that it belongs to.
    """

    seq: int
    """
    Counts from 1.
    """

    time_ms: int
    """
    Since the Unix epoch.
    """

    v: int
    prev: str | None
    """
    The hash of the previous record's stored bytes.
    """


VerifyStatus = TypeAliasType("VerifyStatus", Literal["proven", "refused", "not_proven"])
"""
In the order of their exit codes.
"""


Waiver = TypeAliasType(
    "Waiver",
    Literal[
        "no_check",
        "no_sandbox",
        "allow_known_failures",
        "allow_test_changes",
        "allow_suspicious_code",
        "key_exposed",
        "unconfined_server",
    ],
)
"""
A guarantee that the user gave up.
"""


class WarningEvent(BaseModel):
    """
    Something went amiss, and the run goes on without it.
    """

    type: Literal["warning"]
    message: str


Event = TypeAliasType(
    "Event",
    RunStartedEvent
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
    | WarningEvent,
)
"""
An event of the ledger, or text or a warning between two of them.
"""


class WorktreeTerms(BaseModel):
    """
    A [`Worktree`] as the record has it.
    """

    original: str
    copy_: str = Field(..., alias="copy")
    left_behind: list[str]


WriteTracking = TypeAliasType(
    "WriteTracking", Literal["intercepted", "kept_beforehand"]
)
"""
How what a command replaces outside the tree is kept for undo.
"""


ApplyStartedEvent.model_rebuild()
ApprovalRequestedEvent.model_rebuild()
ApprovalSettledEvent.model_rebuild()
Assignment.model_rebuild()
Attempt.model_rebuild()
CallFinishedEvent.model_rebuild()
CallRequestedEvent.model_rebuild()
CallStartedEvent.model_rebuild()
ChallengeTriedEvent.model_rebuild()
CheckFailedShortfall.model_rebuild()
CheckFinishedEvent.model_rebuild()
CheckReport.model_rebuild()
CheckStartedEvent.model_rebuild()
CheckSummary.model_rebuild()
Claim.model_rebuild()
CodeInspectedEvent.model_rebuild()
CodeReviewPending.model_rebuild()
CodeReviewedEvent.model_rebuild()
Conflict.model_rebuild()
EffectReconciledEvent.model_rebuild()
EvalReport.model_rebuild()
Exported.model_rebuild()
Grade.model_rebuild()
GuardBrokenShortfall.model_rebuild()
Isolation.model_rebuild()
MessageQueuedEvent.model_rebuild()
MessageSentEvent.model_rebuild()
ModelAbandonedEvent.model_rebuild()
ModelRepliedEvent.model_rebuild()
ModelRetriedEvent.model_rebuild()
Rerun.model_rebuild()
RunFinishedEvent.model_rebuild()
RunResult.model_rebuild()
RunResumedEvent.model_rebuild()
RunStartedEvent.model_rebuild()
ScenarioReport.model_rebuild()
SecurityFinding.model_rebuild()
SecurityFindingEvent.model_rebuild()
Settled.model_rebuild()
Summary.model_rebuild()
Suspicion.model_rebuild()
TestCourse.model_rebuild()
Verification.model_rebuild()
