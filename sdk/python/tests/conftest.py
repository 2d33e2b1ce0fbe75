"""The tests drive the real binary, with a cleared environment and a simulated model."""

import json
import os

import pytest

from probatum import Probatum


class World:
    def __init__(self, root):
        self.root = root
        self.project = root / "project"
        self.project.mkdir()
        self.binary = os.environ["PROBATUM_TEST_BINARY"]
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(root / "home"), "PROBATUM_HOME": str(root / "state")}
        self.env["TMPDIR"] = str(root)

    def client(self, *turns, kind=Probatum, **setup):
        """A turn is a reply's text, or a tool's name with its arguments."""
        script = [
            {"text": it} if isinstance(it, str) else {"calls": [{"tool": it[0], "arguments": it[1]}]} for it in turns
        ]
        (self.root / "script.yaml").write_text(json.dumps({"turns": script}))
        (self.root / "state").mkdir(mode=0o700, exist_ok=True)
        provider = {"id": "scripted", "model": str(self.root / "script.yaml")}
        (self.root / "state/config.yaml").write_text(json.dumps({"provider": provider}))
        return kind(self.project, **{"env": self.env, "binary": self.binary, **setup})

    def behind(self, script):
        """A binary that is this shell script, in which $REAL is the real one."""
        path = self.root / "stand-in"
        path.write_text(f"#!/bin/sh\nREAL='{self.binary}'\n{script}\n")
        path.chmod(0o755)
        return path


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def endings(run):
    return [event.error_kind or "ok" for event in run if event.type == "call_finished"]
