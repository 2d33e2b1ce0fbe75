"""The client for plain code."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from queue import SimpleQueue
from typing import Self, Unpack

from ._chat import Conversation
from ._errors import ProbatumError
from ._setup import Setup, StrPath
from ._worker import Operation, T
from .options import (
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
)
from .types import EvalReport, Event, Exported, Reconciled, RestoreResult, RunResult, Settled, Verification


def _result(operation: Operation[T]) -> T:
    try:
        return operation.outcome.result()
    except KeyboardInterrupt:
        operation.abort()
        raise


class Run:
    """A run at work. Iterating gives each event once. Leaving a `with` block aborts what is still going."""

    def __init__(self, setup: Setup, method: str, params: Mapping[str, object]) -> None:
        self._events: SimpleQueue[Event | None] = SimpleQueue()
        self._operation = Operation(setup, method, params, RunResult, self._events.put)

    @property
    def id(self) -> str | None:
        """None until the first event has come."""
        return self._operation.run_id

    def __iter__(self) -> Iterator[Event]:
        try:
            yield from iter(self._events.get, None)
        except KeyboardInterrupt:
            self.abort()
            raise
        self._events.put(None)
        self.result()

    def abort(self) -> None:
        """Asks the run to stop, and returns at once. Its result says how it ended."""
        self._operation.abort()

    def result(self) -> RunResult:
        """Waits for the end. Every outcome is a value."""
        return _result(self._operation)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        self.abort()
        with suppress(ProbatumError) if raised else nullcontext():
            self.result()


class Chat(Conversation):
    """One run with several messages. Each is judged anew."""

    def __init__(self, setup: Setup, options: RunOptions) -> None:
        super().__init__(options)
        self._setup = setup

    def send(self, message: str, *, images: Sequence[StrPath] = ()) -> Run:
        run = Run(self._setup, *self._request(message, images))
        self._latest = run._operation
        return run


class Probatum(Setup):
    """Works on one project. A run is named by its id, a unique start of that, or "last"."""

    def run(self, prompt: str, **options: Unpack[RunOptions]) -> Run:
        """Starts a task, and returns at once."""
        return Run(self, "run", {"prompt": prompt, "options": options})

    def check(self, **options: Unpack[CheckOptions]) -> Run:
        """Starts to judge a change that is already there, and returns at once. It needs no model."""
        return Run(self, "check", {"options": options})

    def resume(self, run: str, message: str | None = None, **options: Unpack[ResumeOptions]) -> Run:
        """Goes on with a run that paused, stopped or was killed. A finished one needs a message."""
        return Run(self, "resume", {"run": run, "message": message, "options": options})

    def chat(self, **options: Unpack[RunOptions]) -> Chat:
        return Chat(self, options)

    def approve(self, run: str, **options: Unpack[ApproveOptions]) -> Settled:
        """Settles the approval, or the review of tests or code, that a paused run waits on."""
        return self._ask("approve", Settled, run=run, options=options)

    def reconcile(self, run: str, call_id: str, finding: Finding) -> Reconciled:
        """Says whether a call that was cut short took effect."""
        return self._ask("reconcile", Reconciled, run=run, call_id=call_id, finding=finding)

    def undo(self, run: str, **options: Unpack[UndoOptions]) -> RestoreResult:
        """Takes back what a run changed. After a conflict, nothing has changed and `applied` is false."""
        return self._ask("undo", RestoreResult, run=run, options=options)

    def redo(self, run: str, **options: Unpack[RedoOptions]) -> RestoreResult:
        return self._ask("redo", RestoreResult, run=run, options=options)

    def export(self, run: str, path: StrPath, **options: Unpack[ExportOptions]) -> Exported:
        """Writes a run's signed proof, or a report on it."""
        return self._ask("export", Exported, run=run, path=path, options=options)

    def verify(self, proof: StrPath, **options: Unpack[VerifyOptions]) -> Verification:
        """Checks a proof's file, or a run."""
        return self._ask("verify", Verification, proof=proof, options=options)

    def eval(self, file: StrPath | None = None, **options: Unpack[EvalOptions]) -> EvalReport:
        """Runs scenarios, by default the project's evals/scenarios.yaml, and grades each attempt."""
        return self._ask("eval", EvalReport, file=file, options=options)

    def _ask(self, method: str, returns: type[T], **params: object) -> T:
        return _result(Operation(self, method, params, returns))
