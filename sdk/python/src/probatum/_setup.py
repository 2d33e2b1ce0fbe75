"""What the plain and the async client have in common: how a worker is started, and who answers it."""

import os
import shutil
from collections.abc import Awaitable, Callable, Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias

from pydantic_core import to_json

from ._errors import WorkerError
from ._tool import Tool
from ._version import PROTOCOL
from .options import Answer, InitializeParams
from .types import ApprovalRequest, ReviewRequest, ToolRequest

Decision: TypeAlias = Answer | bool | None
"""True stands for "once", and False for "no". None leaves the question open, which pauses the run."""

StrPath: TypeAlias = str | os.PathLike[str]

_BINARY_NAMES = ("probatum", "probatum.exe")


class Setup:
    def __init__(
        self,
        project: StrPath = ".",
        *,
        tools: Iterable[Tool[..., Any]] = (),
        approve: Callable[[ApprovalRequest], Decision | Awaitable[Decision]] | None = None,
        review: Callable[[ReviewRequest], bool | Awaitable[bool | None] | None] | None = None,
        env: Mapping[str, str] | None = None,
        binary: StrPath | None = None,
    ) -> None:
        """Starts nothing yet: each request has a worker process of its own.

        `approve` answers for calls that need approval, and `review` for changed tests. Without an answer, the run
        pauses. `env` takes the place of this process's environment, and `binary` of the bundled `probatum`.
        """
        self._project = os.path.abspath(project)
        self._tools = list(tools)
        self._approve = approve
        self._review = review
        self._env = None if env is None else dict(env)
        self._binary = binary
        for offered in self._tools:
            if not isinstance(offered, Tool):
                raise TypeError(f"{offered!r} is no tool; decorate it with @tool(effects=[...])")

    def _command(self) -> list[str]:
        return [os.fspath(self._binary or _find_binary()), "-C", self._project, "worker"]

    def _offer(self) -> InitializeParams:
        return {
            "protocol": PROTOCOL,
            "tools": [offered._declared for offered in self._tools],
            "approves": self._approve is not None,
            "reviews": self._review is not None,
        }

    def _answer(self, method: str, params: object) -> object:
        """Calls whoever answers this request of the worker's. The answer may have to be awaited."""
        if method == "tool":
            request = ToolRequest.model_validate(params)
            return next(it for it in self._tools if it.name == request.tool)._answer(request)
        if method == "approval" and self._approve:
            return self._approve(ApprovalRequest.model_validate(params))
        if method == "review" and self._review:
            return self._review(ReviewRequest.model_validate(params))
        raise NotImplementedError(method)


def to_wire(method: str, answer: object) -> object:
    if method == "tool" and not isinstance(answer, str | None):
        return to_json(answer, inf_nan_mode="null").decode()
    if method == "approval" and isinstance(answer, bool):
        return "once" if answer else "no"
    return answer


def _find_binary() -> StrPath:
    try:
        files = metadata.files("probatum") or []
    except metadata.PackageNotFoundError:
        files = []
    # `pip install --target` moves the binary to beside the package, and not to where it records it.
    moved = [Path(__file__).parents[1] / "bin" / name for name in _BINARY_NAMES]
    recorded = [Path(str(file.locate())) for file in files if file.name in _BINARY_NAMES]
    found = next((path for path in moved + recorded if path.is_file()), None) or shutil.which("probatum")
    if found is None:
        raise WorkerError("there is no probatum binary in this package or on the PATH; name one with binary=")
    return found
