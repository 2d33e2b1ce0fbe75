"""Reads {"number": ...} from standard input, and prints that order."""

import json
import sys
from pathlib import Path

orders: dict[str, object] = json.loads(Path("orders.json").read_text(encoding="utf-8"))
number: str = json.load(sys.stdin)["number"]
if number not in orders:
    sys.exit("there is no such order")
json.dump(orders[number], sys.stdout)
