"""The client for asyncio. Async callbacks run on the loop that made the request, and plain ones in a thread."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import nullcontext, suppress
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


async def _result(operation: Operation[T]) -> T:
    try:
        return await asyncio.wrap_future(operation.outcome)
    except asyncio.CancelledError:
        operation.abort()
        raise


class AsyncRun:
    """As `Run`. Cancelling a task that waits for an event or for the result aborts the run."""

    def __init__(self, setup: Setup, method: str, params: Mapping[str, object]) -> None:
        loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()

        def emit(event: Event | None) -> None:
            # The loop may be closed by now.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._events.put_nowait, event)

        self._operation = Operation(setup, method, params, RunResult, emit, loop)

    @property
    def id(self) -> str | None:
        """None until the first event has come."""
        return self._operation.run_id

    async def __aiter__(self) -> AsyncIterator[Event]:
        try:
            while event := await self._events.get():
                yield event
        except asyncio.CancelledError:
            self.abort()
            raise
        self._events.put_nowait(None)
        await self.result()

    def abort(self) -> None:
        """Asks the run to stop, and returns at once. Its result says how it ended."""
        self._operation.abort()

    async def result(self) -> RunResult:
        """Waits for the end. Every outcome is a value."""
        return await _result(self._operation)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, raised: type[BaseException] | None, *_: object) -> None:
        self.abort()
        with suppress(ProbatumError) if raised else nullcontext():
            await self.result()


class AsyncChat(Conversation):
    """One run with several messages. Each is judged anew."""

    def __init__(self, setup: Setup, options: RunOptions) -> None:
        super().__init__(options)
        self._setup = setup

    def send(self, message: str, *, images: Sequence[StrPath] = ()) -> AsyncRun:
        run = AsyncRun(self._setup, *self._request(message, images))
        self._latest = run._operation
        return run


class AsyncProbatum(Setup):
    """As `Probatum`. `run`, `check`, `resume` and `send` need a running loop, and no `await`."""

    def run(self, prompt: str, **options: Unpack[RunOptions]) -> AsyncRun:
        """Starts a task, and returns at once."""
        return AsyncRun(self, "run", {"prompt": prompt, "options": options})

    def check(self, **options: Unpack[CheckOptions]) -> AsyncRun:
        """Starts to judge a change that is already there, and returns at once. It needs no model."""
        return AsyncRun(self, "check", {"options": options})

    def resume(self, run: str, message: str | None = None, **options: Unpack[ResumeOptions]) -> AsyncRun:
        """Goes on with a run that paused, stopped or was killed. A finished one needs a message."""
        return AsyncRun(self, "resume", {"run": run, "message": message, "options": options})

    def chat(self, **options: Unpack[RunOptions]) -> AsyncChat:
        return AsyncChat(self, options)

    async def approve(self, run: str, **options: Unpack[ApproveOptions]) -> Settled:
        """Settles the approval, or the review of tests or code, that a paused run waits on."""
        return await self._ask("approve", Settled, run=run, options=options)

    async def reconcile(self, run: str, call_id: str, finding: Finding) -> Reconciled:
        """Says whether a call that was cut short took effect."""
        return await self._ask("reconcile", Reconciled, run=run, call_id=call_id, finding=finding)

    async def undo(self, run: str, **options: Unpack[UndoOptions]) -> RestoreResult:
        """Takes back what a run changed. After a conflict, nothing has changed and `applied` is false."""
        return await self._ask("undo", RestoreResult, run=run, options=options)

    async def redo(self, run: str, **options: Unpack[RedoOptions]) -> RestoreResult:
        return await self._ask("redo", RestoreResult, run=run, options=options)

    async def export(self, run: str, path: StrPath, **options: Unpack[ExportOptions]) -> Exported:
        """Writes a run's signed proof, or a report on it."""
        return await self._ask("export", Exported, run=run, path=path, options=options)

    async def verify(self, proof: StrPath, **options: Unpack[VerifyOptions]) -> Verification:
        """Checks a proof's file, or a run."""
        return await self._ask("verify", Verification, proof=proof, options=options)

    async def eval(self, file: StrPath | None = None, **options: Unpack[EvalOptions]) -> EvalReport:
        """Runs scenarios, by default the project's evals/scenarios.yaml, and grades each attempt."""
        return await self._ask("eval", EvalReport, file=file, options=options)

    async def _ask(self, method: str, returns: type[T], **params: object) -> T:
        return await _result(Operation(self, method, params, returns, loop=asyncio.get_running_loop()))
