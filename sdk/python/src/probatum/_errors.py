"""What can go wrong beside a run's outcome, which is never an exception."""


class ProbatumError(Exception):
    """The request could not be carried out."""

    run_id: str | None
    """The run that had begun, if one had. It can be resumed."""

    def __init__(self, message: str, run_id: str | None = None) -> None:
        super().__init__(message)
        self.run_id = run_id


class UsageError(ProbatumError):
    """An argument or the config is wrong, and nothing was done."""


class WorkerError(ProbatumError):
    """The worker could not be started, is of another version, broke the protocol or died."""
