# Made by `cargo xtask generate` from the Rust source. Do not edit.

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

Answer: TypeAlias = Literal["once", "for_run", "no", "for_project"]
"""
A person's answer to an approval.
"""


class ApproveOptions(TypedDict):
    deny: NotRequired[bool]
    """
    Refuse it instead.
    """

    for_run: NotRequired[bool]
    """
    Let the answer hold for the rest of the run.
    """

    for_project: NotRequired[bool]
    """
    As `for_run`, and give the project's later runs the same paths, ports and hosts, and commands like this one.
    """

    call_id: NotRequired[str | None]
    """
    The call, where several wait.
    """

    tests: NotRequired[list[str]]
    """
    Accept the changes to these tests, even if they were red.
    """


class CheckOptions(TypedDict):
    base: NotRequired[str | None]
    """
    Judge against the merge base with this ref. By default, against HEAD.
    """

    head: NotRequired[str | None]
    """
    Judge this commit. By default, the files as they are.
    """

    config: NotRequired[str | None]
    """
    Use and trust this file in place of the base's probatum.yaml.
    """

    timeout: NotRequired[float | None]
    """
    Stop after this many seconds.
    """

    checks: NotRequired[list[str]]
    """
    Commands that must pass on the final files. Each is split into words, and no shell reads it.
    """

    no_check: NotRequired[bool]
    """
    Check nothing, so that the run cannot be proven.
    """

    outputs: NotRequired[list[str]]
    """
    Files that must exist at the end.
    """

    require_test: NotRequired[bool]
    """
    Prove the run only if a test fails on the old code and passes on the new.
    """

    allow_known_failures: NotRequired[bool]
    """
    Let tests that were red at the start stay red.
    """

    allow_test_changes: NotRequired[bool]
    """
    Accept any change to the tests.
    """

    allow_suspicious_code: NotRequired[bool]
    """
    Accept code that may be written to fool the checks.
    """


EffectKind: TypeAlias = Literal["read", "write", "process", "network", "external"]
"""
The kind of an [`Effect`], as the record names it.
"""


class EvalOptions(TypedDict):
    config: NotRequired[str | None]
    """
    Use and trust this file in place of the project's probatum.yaml.
    """

    model: NotRequired[str | None]
    """
    PROVIDER/MODEL.
    """

    base_url: NotRequired[str | None]
    """
    Where the provider's API is.
    """

    permission: NotRequired[Mode | None]
    network: NotRequired[Network | None]
    """
    Whether commands get the whole network.
    """

    allow_hosts: NotRequired[list[str] | None]
    """
    Hosts that commands and checks may reach without asking.
    """

    challenge: NotRequired[bool | None]
    """
    After a pass, have a second agent try to write a test that the change fails.
    """

    challenge_model: NotRequired[str | None]
    """
    PROVIDER/MODEL for that agent. It implies `challenge`.
    """

    max_turns: NotRequired[int | None]
    """
    Stop after this many model turns.
    """

    max_cost: NotRequired[float | None]
    """
    Stop once this many US dollars are spent.
    """

    timeout: NotRequired[float | None]
    """
    Stop after this many seconds.
    """

    live: NotRequired[bool]
    """
    Allow a real model, which sees the fixtures and may cost money.
    """

    jobs: NotRequired[int | None]
    """
    Make this many attempts at once.
    """

    fresh: NotRequired[bool]
    """
    Start anew, although this evaluation was left unfinished.
    """

    junit: NotRequired[str | None]
    """
    Also write the report here, as JUnit XML.
    """

    html: NotRequired[str | None]
    """
    Also write the report here, as a web page.
    """


ExportFormat: TypeAlias = Literal["proof", "markdown"]


class ExportOptions(TypedDict):
    format: NotRequired[ExportFormat]


Finding: TypeAlias = Literal["committed", "not_run"]
"""
A person's word on an unknown effect.
"""


class InitializeParams(TypedDict):
    protocol: int
    tools: NotRequired[list[ToolDeclaration]]
    approves: NotRequired[bool]
    """
    The client answers `approval` requests.
    """

    reviews: NotRequired[bool]
    """
    The client answers `review` requests.
    """


Mode: TypeAlias = Literal["ask", "assisted", "full"]
"""
What needs no approval.
"""


Network: TypeAlias = Literal["allow", "deny", "ask"]
"""
Whether commands get the network.
"""


class RedoOptions(TypedDict):
    dry_run: NotRequired[bool]
    """
    Give each file's diff, and change nothing.
    """

    skip_conflicts: NotRequired[bool]
    """
    Leave what someone else has changed since, and restore the rest.
    """


class ResumeOptions(TypedDict):
    allow_known_failures: NotRequired[bool]
    """
    Let tests that were red at the start stay red.
    """

    allow_test_changes: NotRequired[bool]
    """
    Accept any change to the tests.
    """

    allow_suspicious_code: NotRequired[bool]
    """
    Accept code that may be written to fool the checks.
    """

    config: NotRequired[str | None]
    """
    Use and trust this file in place of the project's probatum.yaml.
    """

    model: NotRequired[str | None]
    """
    PROVIDER/MODEL.
    """

    base_url: NotRequired[str | None]
    """
    Where the provider's API is.
    """

    permission: NotRequired[Mode | None]
    network: NotRequired[Network | None]
    """
    Whether commands get the whole network.
    """

    allow_hosts: NotRequired[list[str] | None]
    """
    Hosts that commands and checks may reach without asking.
    """

    challenge: NotRequired[bool | None]
    """
    After a pass, have a second agent try to write a test that the change fails.
    """

    challenge_model: NotRequired[str | None]
    """
    PROVIDER/MODEL for that agent. It implies `challenge`.
    """

    max_turns: NotRequired[int | None]
    """
    Stop after this many model turns.
    """

    max_cost: NotRequired[float | None]
    """
    Stop once this many US dollars are spent.
    """

    timeout: NotRequired[float | None]
    """
    Stop after this many seconds.
    """

    images: NotRequired[list[str]]
    """
    Files to show the model with the message.
    """


class RunOptions(TypedDict):
    config: NotRequired[str | None]
    """
    Use and trust this file in place of the project's probatum.yaml.
    """

    model: NotRequired[str | None]
    """
    PROVIDER/MODEL.
    """

    base_url: NotRequired[str | None]
    """
    Where the provider's API is.
    """

    permission: NotRequired[Mode | None]
    network: NotRequired[Network | None]
    """
    Whether commands get the whole network.
    """

    allow_hosts: NotRequired[list[str] | None]
    """
    Hosts that commands and checks may reach without asking.
    """

    challenge: NotRequired[bool | None]
    """
    After a pass, have a second agent try to write a test that the change fails.
    """

    challenge_model: NotRequired[str | None]
    """
    PROVIDER/MODEL for that agent. It implies `challenge`.
    """

    max_turns: NotRequired[int | None]
    """
    Stop after this many model turns.
    """

    max_cost: NotRequired[float | None]
    """
    Stop once this many US dollars are spent.
    """

    timeout: NotRequired[float | None]
    """
    Stop after this many seconds.
    """

    checks: NotRequired[list[str]]
    """
    Commands that must pass on the final files. Each is split into words, and no shell reads it.
    """

    no_check: NotRequired[bool]
    """
    Check nothing, so that the run cannot be proven.
    """

    outputs: NotRequired[list[str]]
    """
    Files that must exist at the end.
    """

    require_test: NotRequired[bool]
    """
    Prove the run only if a test fails on the old code and passes on the new.
    """

    allow_known_failures: NotRequired[bool]
    """
    Let tests that were red at the start stay red.
    """

    allow_test_changes: NotRequired[bool]
    """
    Accept any change to the tests.
    """

    allow_suspicious_code: NotRequired[bool]
    """
    Accept code that may be written to fool the checks.
    """

    read_only: NotRequired[bool]
    """
    Change nothing, and check nothing.
    """

    worktree: NotRequired[bool]
    """
    Work on a copy, in a git worktree.
    """

    images: NotRequired[list[str]]
    """
    Files to show the model.
    """


class ToolDeclaration(TypedDict):
    """
    A tool that runs in the calling program.
    """

    name: str
    description: str
    """
    Tells the model what it is for.
    """

    parameters: dict[str, Any]
    """
    The JSON Schema of its arguments.
    """

    effects: list[EffectKind]
    """
    What a call does. Policy judges this, and nothing holds the function to it.
    """

    timeout: NotRequired[float | None]
    """
    Seconds that a call may take.
    """


class UndoOptions(TypedDict):
    dry_run: NotRequired[bool]
    """
    Give each file's diff, and change nothing.
    """

    skip_conflicts: NotRequired[bool]
    """
    Leave what someone else has changed since, and restore the rest.
    """

    to: NotRequired[str | None]
    """
    Go back only to just before this call.
    """


class VerifyOptions(TypedDict):
    key: NotRequired[str | None]
    """
    Accept only the signer with this public key.
    """

    tree: NotRequired[str | None]
    """
    Require this directory to hold the proof's final files.
    """

    rerun: NotRequired[bool]
    """
    Run the proof's checks again, in the sandbox.
    """
