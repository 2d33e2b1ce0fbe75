#!/usr/bin/env python3
"""Writes the table of models anew, from the data in the npm package @earendil-works/pi-ai. Needs npm."""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

PACKAGE = "@earendil-works/pi-ai"
TABLE = Path(__file__).parent.parent / "crates/probatum-model/src/models.tsv"
# Each of our providers, and its name in the package.
PROVIDERS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "deepseek": "deepseek",
    "mistral": "mistral",
    "xai": "xai",
    "groq": "groq",
    "together": "together",
    "azure": "azure",
    "bedrock": "amazon-bedrock",
    "vertex": "google-vertex",
    "openrouter": "openrouter",
}
LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"]
COLUMNS = "provider model window output levels temperature price larger_input larger_price"


def levels(model: dict[str, Any]) -> list[str]:
    """The package marks a refused level with null, and lists the two highest only where they are taken."""
    named = model.get("thinkingLevelMap", {})
    taken = [it for it in LEVELS if named.get(it, None if it in LEVELS[-2:] else it) is not None]
    if model.get("compat", {}).get("forceAdaptiveThinking"):
        taken = [it for it in taken if it != "minimal"]
    return taken if model["reasoning"] else []


def temperature(model: dict[str, Any]) -> str:
    """The package has this for some of Claude's models. The rest follows the makers' guides."""
    name, taken = model["id"], levels(model)
    if model.get("compat", {}).get("supportsTemperature") is False or re.search("claude-(fable|mythos)", name):
        return "never"
    if taken and re.search(r"\b(gpt-\d|o\d)", name):
        return "unthinking" if "off" in taken else "never"
    return "always"


def price(rates: dict[str, float]) -> str:
    """In the package, a rate of zero for the cache means that there is none."""
    cached = [rates.get(name) or rates["input"] for name in ["cacheRead", "cacheWrite"]]
    all_rates = [rates["input"], rates["output"], *cached]
    return ",".join(f"{rate:g}" for rate in all_rates) if rates["input"] > 0 else ""


def row(provider: str, model: dict[str, Any]) -> str:
    tier = next(iter(model["cost"].get("tiers", [])), None)
    larger = [tier["inputTokensAbove"], price(tier)] if tier else ["", ""]
    limits = [model["contextWindow"], model["maxTokens"], ",".join(levels(model)), temperature(model)]
    return "\t".join(map(str, [provider, model["id"], *limits, price(model["cost"]), *larger])).rstrip("\t")


def main() -> None:
    view = ["npm", "view", PACKAGE, "version"]
    version = sys.argv[1] if sys.argv[1:] else subprocess.check_output(view, text=True).strip()
    rows = [
        f"# Written by scripts/refresh-models.py, from the data of {PACKAGE} {version} (MIT licence).",
        "# " + "\t".join(COLUMNS.split()),
    ]
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["npm", "pack", "--silent", f"{PACKAGE}@{version}"], cwd=directory, check=True)
        with tarfile.open(next(Path(directory).glob("*.tgz"))) as package:
            for provider, name in PROVIDERS.items():
                file = package.extractfile(f"package/dist/providers/data/{name}.json")
                assert file is not None
                models = [model for by_name in json.load(file).values() for model in by_name.values()]
                rows += sorted({row(provider, it) for it in models if it.get("type", "chat") == "chat"})
    TABLE.write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
