"""drive.py METHOD ARGUMENTS OPTIONS BINARY: one call of the Python SDK, printed as `--json` would.

With the option `asks`, an approval is printed, and its answer read. SIGINT aborts.
"""

import json
import signal
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[4] / "sdk/python/src"))

from probatum import Probatum, Run, WorkerError  # noqa: E402


def show(kind, value):
    fields = value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    print(json.dumps({"type": kind, **fields}) + "\n", end="", flush=True)


def approve(request):
    show("question", request)
    return input() == "yes"


method, arguments, options = sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])
probatum = Probatum(approve=approve if options.pop("asks", False) else None, binary=sys.argv[4])
runs = []
signal.signal(signal.SIGINT, lambda *_: runs[0].abort())
try:
    result = getattr(probatum, method)(*arguments, **options)
    if isinstance(result, Run):
        runs.append(result)
        for event in result:
            show(event.type, event)
        result = result.result()
    show("result", result)
except WorkerError as error:
    print(json.dumps({"type": "error", "message": str(error), "run_id": error.run_id}))
