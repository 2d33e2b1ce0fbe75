import json
import multiprocessing
import os
import signal
import threading

import pytest
from conftest import endings

from probatum import ProbatumError, ToolRequest, UsageError, WorkerError, tool

WRITE = ("write", {"path": "f", "content": "new"})


def test_text_is_streamed_before_its_turn_is_recorded(world):
    run = world.client("One two three.").run("go")
    events = list(run)
    types = [event.type for event in events]
    assert [event.text for event in events if event.type == "text"] == ["One ", "two ", "three."]
    assert types.index("text") < types.index("model_replied")
    assert (run.id, run.result().text, list(run)) == (events[0].run_id, "One two three.", [])


def test_a_chat_is_one_run(world):
    chat = world.client("First.", WRITE, "Second.").chat(permission="assisted")
    with pytest.raises(UsageError, match="empty"):
        chat.send(" ").result()
    assert chat.run_id is None
    first, second = chat.send("one").result(), chat.send("two").result()
    assert (first.text, second.text, second.changed) == ("First.", "Second.", ["f"])
    assert first.run_id == second.run_id == chat.run_id


def test_a_chat_takes_one_message_at_a_time(world):
    answered = threading.Event()
    chat = world.client(WRITE, "Done.", approve=lambda _: answered.wait()).chat()
    run = chat.send("one")
    with pytest.raises(UsageError, match="still being worked on"):
        chat.send("two")
    answered.set()
    assert run.result().outcome == "succeeded"


@pytest.mark.parametrize(
    ("decision", "reason"),
    [
        (True, "completed"),
        ("for_run", "completed"),
        (False, "denied"),
        (None, "approval_required"),
        ("sure", "approval_required"),
    ],
)
def test_only_a_yes_approves(world, decision, reason):
    assert world.client(WRITE, "Done.", approve=lambda _: decision).run("go").result().reason == reason
    assert (world.project / "f").exists() == (reason == "completed")


def test_an_approver_that_throws_pauses_the_run_with_a_warning(world):
    client = world.client(WRITE, "Done.", approve=lambda _: 1 / 0)
    run = client.run("go")
    assert ["ZeroDivisionError" in event.message for event in run if event.type == "warning"] == [True]
    assert client.approve(run.id).call_id == run.result().pending[0].call_id
    assert client.resume(run.id).result().changed == ["f"]


def test_a_changed_test_is_put_to_the_reviewer(world):
    (world.project / "n.py").write_text("N = 1\n")
    test = "import unittest, n\nclass T(unittest.TestCase):\n    def test_n(self):\n        assert n.N == 1\n"
    (world.project / "test_n.py").write_text(test)
    asked = []
    change = ("bash", {"command": "sed -i s/1/2/ n.py test_n.py"})
    client = world.client(change, "Done.", review=lambda request: asked.append(request) or True)
    result = client.run("go", permission="full", checks=["python3 -m unittest"]).result()
    assert (result.verdict, result.accepted_tests) == ("proven", ["test_n"])
    assert "+        assert n.N == 2" in asked[0].changes[0].diff


def test_undo_redo_export_and_verify(world):
    client = world.client(WRITE, "Done.")
    result = client.run("go", permission="assisted", checks=["grep -q new f"]).result()
    exported = client.export(result.run_id, world.root / "proof.json")
    verified = client.verify(exported.path, key=exported.signer, rerun=True)
    assert (verified.status, verified.signer_checked, verified.reruns[0].agrees) == ("proven", True, True)

    assert "-new" in client.undo("last", dry_run=True).files[0].diff
    assert client.undo("last").applied
    assert client.verify(exported.path, tree=str(world.project)).status == "refused"
    assert [file.status for file in client.redo("last").files] == ["added"]


def test_an_evaluation_can_call_functions(world):
    projects = []

    @tool(effects=["read"])
    def note(request: ToolRequest) -> None:
        projects.append(request.project)

    graders = [{"type": "outcome", "status": "succeeded"}, {"type": "trajectory", "sequence": [{"tool": "note"}]}]
    scenarios = {"schemaVersion": 2, "scenarios": [{"id": "a", "input": "go", "repetitions": 2, "graders": graders}]}
    (world.root / "scenarios.yaml").write_text(json.dumps(scenarios))
    report = world.client(("note", {}), "Done.", tools=[note]).eval(world.root / "scenarios.yaml", jobs=2)
    assert (report.passed, report.gate_passed, report.simulated) == (2, True, True)
    assert len({*projects, str(world.project)}) == 3


def test_leaving_a_with_block_aborts(world):
    with world.client(("bash", {"command": "sleep 300"})).run("go", permission="full") as run:
        next(event for event in run if event.type == "job_started")
    assert run.result().outcome == "aborted"


def test_an_abort_before_the_worker_is_up_is_not_lost(world):
    run = world.client(("bash", {"command": "sleep 300"})).run("go", permission="full")
    run.abort()
    assert run.result().outcome == "aborted"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"permision": "full"}, "unknown field `permision`"),
        ({"max_cost": float("nan")}, "cannot be sent"),
        ({"model": "/"}, "PROVIDER"),
    ],
)
def test_a_wrong_argument_is_a_usage_error(world, options, cause):
    with pytest.raises(UsageError, match=cause):
        world.client("Done.").run("go", **options).result()


def test_a_dead_worker_is_a_clear_error_and_its_effect_is_reconciled(world):
    calls = []

    @tool(effects=["write"])
    def save() -> None:
        calls.append("save")
        os.kill(int((world.root / "pid").read_text()), signal.SIGKILL)
        threading.Event().wait()

    binary = world.behind(f'echo $$ > {world.root}/pid; exec "$REAL" "$@"')
    client = world.client(("save", {}), "Done.", tools=[save], binary=binary)
    with pytest.raises(WorkerError, match=r"killed by signal 9.*resume") as died:
        endings(client.run("go", permission="full"))

    run = died.value.run_id
    [pending] = client.resume(run).result().pending
    assert pending.kind == "unknown_effect"
    client.reconcile(run, pending.call_id, "committed")
    assert (client.resume(run).result().outcome, calls) == ("succeeded", ["save"])


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (""" "$REAL" "$@" | sed -u '1s/"version":"[^"]*"/"version":"0.0.1"/' """, "its worker 0.0.1"),
        (""" sed -u '1s/"protocol": 1/"protocol": 9/' | "$REAL" "$@" """, "protocol 1, and the client 9"),
        ("echo no such command >&2; exit 64", "exited with code 64 before it answered, saying 'no such command'"),
    ],
)
def test_another_version_is_refused_before_a_run_begins(world, script, cause):
    with pytest.raises(WorkerError, match=cause):
        world.client("Done.", binary=world.behind(script)).run("go").result()
    with pytest.raises(ProbatumError, match="no run"):
        world.client("Done.").undo("last")


def test_a_missing_binary_is_named(world):
    with pytest.raises(WorkerError, match="nowhere cannot be started"):
        world.client(binary=world.root / "nowhere").undo("last")


@pytest.mark.parametrize("line", ["{cut", "[]", '{"method":"event","params":{"type":"novel"}}'])
def test_a_malformed_line_is_a_clear_error_and_loses_no_run(world, line):
    garbling = world.behind(f""" "$REAL" "$@" | sed -u '/approval_requested/i {line}' """)
    with pytest.raises(WorkerError, match="malformed line") as broken:
        world.client(WRITE, "Done.", approve=lambda _: threading.Event().wait(), binary=garbling).run("go").result()
    resumed = world.client(WRITE, "Done.").resume(broken.value.run_id, permission="full")
    assert resumed.result().outcome == "succeeded"


def test_a_with_block_does_not_hide_an_error(world):
    with pytest.raises(UsageError, match="permision"), world.client("Done.").run("go", permision="full"):
        pass


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_keep_the_worker_alive(world):
    child = multiprocessing.get_context("fork").Process(target=signal.pause)
    noting = world.behind(f'"$REAL" "$@"; echo $? > {world.root}/code')
    client = world.client(WRITE, "Done.", approve=lambda _: child.start() or True, binary=noting)
    try:
        assert client.run("go").result().outcome == "succeeded"
        assert (world.root / "code").read_text() == "0\n"
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize("place", ["vendor/bin", "bin"])
def test_the_binary_is_found_beside_the_package_or_on_the_path(world, monkeypatch, place):
    (world.root / place).mkdir(parents=True)
    (world.root / place / "probatum").symlink_to(world.binary)
    monkeypatch.setattr("probatum._setup.__file__", str(world.root / "vendor/probatum/_setup.py"))
    monkeypatch.setenv("PATH", str(world.root / "bin"))
    assert world.client("Done.", binary=None).run("go").result().outcome == "succeeded"
