/** The request could not be carried out. A run's outcome is never an error. */
export class ProbatumError extends Error {
  override name = "ProbatumError";

  /** The run that had begun, if one had. It can be resumed. */
  readonly runId: string | undefined;

  constructor(message: string, runId?: string) {
    super(message);
    this.runId = runId;
  }
}

/** An argument or the config is wrong, and nothing was done. */
export class UsageError extends ProbatumError {
  override name = "UsageError";
}

/** The worker could not be started, is of another version, broke the protocol or died. */
export class WorkerError extends ProbatumError {
  override name = "WorkerError";
}
