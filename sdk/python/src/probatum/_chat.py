"""Chooses the request for each message of a chat, which is one run."""

from collections.abc import Sequence

from ._errors import UsageError
from ._setup import StrPath
from ._worker import Operation
from .options import RunOptions
from .types import RunResult


class Conversation:
    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._earlier_id: str | None = None
        self._latest: Operation[RunResult] | None = None

    @property
    def run_id(self) -> str | None:
        """None until the run has begun."""
        return self._earlier_id or (self._latest.run_id if self._latest else None)

    def _request(self, message: str, images: Sequence[StrPath]) -> tuple[str, dict[str, object]]:
        if self._latest and not self._latest.outcome.done():
            raise UsageError("the last message is still being worked on; wait for its result, or abort it")
        self._earlier_id = self.run_id
        if self._earlier_id:
            return "resume", {"run": self._earlier_id, "message": message, "options": {"images": list(images)}}
        options = {**self._options, "images": [*self._options.get("images", ()), *images]}
        return "run", {"prompt": message, "options": options}
