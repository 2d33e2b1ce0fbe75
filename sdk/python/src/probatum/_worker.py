"""One request, carried out by a worker process of its own while a thread here reads what it says."""

import asyncio
import inspect
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import IO, Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field, TypeAdapter

from ._errors import ProbatumError, UsageError, WorkerError
from ._setup import Setup, to_wire
from ._version import VERSION
from .types import Event, Hello

T = TypeVar("T", bound=BaseModel)

_EVENTS: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
_HELLO_ID, _REQUEST_ID = 1, 2
_ERRORS: Mapping[int, type[ProbatumError]] = {1: ProbatumError, 64: UsageError, -32602: UsageError}
_LAST_WORDS_BYTES = 2000
# In seconds. A worker whose input is closed ends its run in good order, and leaves.
_PATIENCE = 60

_PIPES: set[IO[bytes]] = set()


def _let_go_of_pipes() -> None:
    """A worker leaves when its input is closed, which a forked copy of this process would keep it from being."""
    with open(os.devnull, "r+b") as nothing:
        for pipe in _PIPES:
            os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)
    _PIPES.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_of_pipes)


def _line(**message: object) -> bytes:
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False, default=os.fspath)
    return text.encode(errors="replace") + b"\n"


class Operation(Generic[T]):
    """`emit` gets each event, and then None. Async callbacks run on `loop`, or else on one of their own."""

    def __init__(
        self,
        setup: Setup,
        method: str,
        params: Mapping[str, object],
        returns: type[T],
        emit: Callable[[Event | None], None] = lambda _: None,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self.run_id: str | None = None
        self.outcome: Future[T] = Future()
        # From here on nobody can cancel it.
        self.outcome.set_running_or_notify_cancel()
        self._setup, self._returns, self._emit, self._loop = setup, returns, emit, loop
        try:
            self._hello = _line(id=_HELLO_ID, method="initialize", params=setup._offer())
            self._request = _line(id=_REQUEST_ID, method=method, params=params)
        except (TypeError, ValueError) as error:
            raise UsageError(f"the arguments cannot be sent: {error}") from error
        self._longest_line = 0
        self._callbacks: dict[int, Future[object]] = {}
        self._writing = threading.RLock()
        self._input: IO[bytes] | None = None
        self._is_aborted = False
        threading.Thread(target=self._work, name="probatum", daemon=True).start()

    def abort(self) -> None:
        with self._writing:
            self._is_aborted = True
            self._send(_line(method="abort"))

    def _send(self, line: bytes) -> None:
        # A worker that has died is noticed by its output.
        with self._writing, suppress(OSError, ValueError):
            if self._input:
                self._input.write(line)
                self._input.flush()

    def _work(self) -> None:
        try:
            self.outcome.set_result(self._serve())
        except BaseException as error:
            self.outcome.set_exception(error)
        finally:
            self._emit(None)

    def _serve(self) -> T:
        command, pipe = self._setup._command(), subprocess.PIPE
        with tempfile.TemporaryFile() as complaints:
            try:
                # In a session of its own, so that a Ctrl-C reaches it only as this program sees fit.
                worker = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=complaints, env=self._setup._env, start_new_session=True
                )
            except OSError as error:
                raise WorkerError(f"the worker {command[0]} cannot be started: {error}") from error
            assert worker.stdin and worker.stdout
            _PIPES.update((worker.stdin, worker.stdout))
            try:
                result = self._converse(worker.stdin, worker.stdout)
            finally:
                self._part_from(worker, worker.stdin, worker.stdout)
            if result is None:
                complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
                said = complaints.read().decode(errors="replace").strip()
                code = worker.returncode
                how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
                raise self._broken(f"the worker {how} before it answered" + (f", saying {said!r}" if said else ""))
            return result

    def _part_from(self, worker: "subprocess.Popen[bytes]", sink: IO[bytes], source: IO[bytes]) -> None:
        _PIPES.difference_update((sink, source))
        source.close()
        with self._writing, suppress(OSError):
            self._input = None
            sink.close()
        for callback in list(self._callbacks.values()):
            callback.cancel()
        try:
            worker.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            worker.kill()
            worker.wait()

    def _broken(self, what: str) -> WorkerError:
        advice = f"; resume({self.run_id!r}) goes on with the run" if self.run_id else ""
        return WorkerError(what + advice, self.run_id)

    def _converse(self, sink: IO[bytes], source: IO[bytes]) -> T | None:
        """None if the worker's output ends first."""
        with suppress(OSError):
            sink.write(self._hello)
            sink.flush()
        for line in source:
            if not line.endswith(b"\n"):
                break
            try:
                match json.loads(line):
                    case {"method": "event", "params": params}:
                        self._tell(_EVENTS.validate_python(params))
                    case {"method": "cancel", "params": {"id": int(request_id)}}:
                        if callback := self._callbacks.get(request_id):
                            callback.cancel()
                    case {"method": str(method), "id": int(request_id), "params": params}:
                        self._call_back(request_id, method, params)
                    case {"error": {"code": int(code), "message": str(message)}} if code in _ERRORS:
                        raise _ERRORS[code](message, self.run_id)
                    case {"error": {"message": str(message)}}:
                        raise self._broken(message)
                    case {"id": int(request_id), "result": result} if request_id == _HELLO_ID:
                        self._begin(Hello.model_validate(result), sink)
                    case {"id": int(request_id), "result": result} if request_id == _REQUEST_ID:
                        return self._returns.model_validate(result)
                    case _:
                        raise ValueError("it is no message of the protocol")
            except ValueError as error:
                raise self._broken(f"the worker sent a malformed line, {line[:200]!r}") from error
        return None

    def _begin(self, hello: Hello, sink: IO[bytes]) -> None:
        if hello.version != VERSION:
            raise WorkerError(f"this SDK is version {VERSION}, and its worker {hello.version}; use one version of both")
        self._longest_line = hello.longest_line
        if len(self._request) > hello.longest_line:
            raise UsageError(f"the arguments are over {hello.longest_line} bytes")
        with self._writing:
            self._input = sink
            self._send(self._request)
            if self._is_aborted:
                self.abort()

    def _tell(self, event: Event) -> None:
        self.run_id = self.run_id or getattr(event, "run_id", None)
        self._emit(event)

    def _call_back(self, request_id: int, method: str, params: object) -> None:
        callback = self._callbacks[request_id] = Future()

        def answer() -> None:
            try:
                result = self._setup._answer(method, params)
                if inspect.isawaitable(result):
                    result = self._wait_for(result, callback)
                line = _line(id=request_id, result=to_wire(method, result))
                if len(line) > self._longest_line:
                    raise ValueError(f"the result is over {self._longest_line} bytes")
            except BaseException as error:
                message = f"{type(error).__name__}: {error}"[:_LAST_WORDS_BYTES]
                line = _line(id=request_id, error={"code": 1, "message": message})
            self._callbacks.pop(request_id, None)
            with suppress(InvalidStateError):
                callback.set_result(None)
                self._send(line)

        # Nothing can stop a plain function that hangs, so it must not hold up the reading, or this process's exit.
        threading.Thread(target=answer, name=f"probatum-{method}", daemon=True).start()

    def _wait_for(self, answer: Awaitable[Any], callback: Future[object]) -> object:
        async def wait() -> object:
            loop, task = asyncio.get_running_loop(), asyncio.ensure_future(answer)

            def withdraw(_: object) -> None:
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(task.cancel)

            callback.add_done_callback(withdraw)
            return await task

        return asyncio.run_coroutine_threadsafe(wait(), self._loop).result() if self._loop else asyncio.run(wait())
