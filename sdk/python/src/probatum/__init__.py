"""Drives Probatum from Python. The runtime is the bundled binary; this package only talks to it."""

from ._async import AsyncChat, AsyncProbatum, AsyncRun
from ._errors import ProbatumError, UsageError, WorkerError
from ._setup import Decision
from ._sync import Chat, Probatum, Run
from ._tool import Tool, tool
from ._version import VERSION as __version__
from .types import ApprovalRequest, Event, ReviewRequest, RunResult, ToolRequest

__all__ = [
    "ApprovalRequest",
    "AsyncChat",
    "AsyncProbatum",
    "AsyncRun",
    "Chat",
    "Decision",
    "Event",
    "Probatum",
    "ProbatumError",
    "ReviewRequest",
    "Run",
    "RunResult",
    "Tool",
    "ToolRequest",
    "UsageError",
    "WorkerError",
    "__version__",
    "tool",
]
