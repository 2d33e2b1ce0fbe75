import datetime
import functools
import sys
import threading
from typing import Annotated, Literal

import pytest
from conftest import endings
from pydantic import BaseModel, Field

from probatum import Probatum, ToolRequest, tool
from probatum._setup import to_wire


class Item(BaseModel):
    name: str


def test_arguments_are_checked_against_the_hints_and_arrive_as_their_types(world):
    calls = []

    @tool(effects=["read"])
    def order(item: Item, day: datetime.date, request: ToolRequest, copy: Annotated[int, Field(gt=0)] = 1) -> Item:
        calls.append((item, day, copy, request.call_id))
        return item

    sound = {"item": {"name": "bolt"}, "day": "2030-01-02"}
    turns = [("order", {**sound, **change}) for change in ({"copy": 0}, {"colour": "red"}, {"day": "soon"}, {})]
    run = world.client(*turns, "Done.", tools=[order]).run("go")
    assert endings(run) == ["invalid_arguments", "invalid_arguments", "function_failed", "ok", "ok"]
    assert calls == [(Item(name="bolt"), datetime.date(2030, 1, 2), 1, "c4")]


def test_the_declaration_follows_from_the_function():
    @tool(effects=["network"], timeout=5)
    def weather(city: Annotated[str, Field(description="Its name")], unit: Literal["c", "f"] = "c") -> str:
        """Today's weather."""
        return f"{city} {unit}"

    assert weather("Oslo") == "Oslo c"
    assert weather._declared == {
        "name": "weather",
        "description": "Today's weather.",
        "effects": ["network"],
        "timeout": 5,
        "parameters": {
            "type": "object",
            "additionalProperties": False,
            "required": ["city"],
            "properties": {
                "city": {"type": "string", "description": "Its name"},
                "unit": {"type": "string", "enum": ["c", "f"], "default": "c"},
            },
        },
    }


def test_what_is_no_tool_is_refused_at_once():
    with pytest.raises(TypeError, match="needs a name and a type hint"):
        tool(effects=["read"], name="f")(lambda untyped: None)
    with pytest.raises(TypeError, match="not yield"):
        tool(effects=["read"], name="f")(lambda: (yield))
    with pytest.raises(TypeError, match="has no name"):
        tool(effects=["read"])(functools.partial(print))
    with pytest.raises(TypeError, match="decorate it"):
        Probatum(tools=[print])


def test_a_result_is_text_or_json():
    results = ["text", None, [Item(name="a"), float("nan")]]
    assert [to_wire("tool", result) for result in results] == ["text", None, '[{"name":"a"},null]']


def test_a_function_that_throws_or_hangs_fails_its_call_alone(world):
    behaviours = {
        "throws": lambda: 1 / 0,
        "exits": lambda: sys.exit(1),
        "hangs": lambda: threading.Event().wait(),
        "floods": lambda: "x" * (17 << 20),
        "opaque": lambda: object(),
        "garbled": lambda: "\ud800",
    }
    tools = [
        tool(effects=["read"], name=name, timeout=0.1 if name == "hangs" else None)(it)
        for name, it in behaviours.items()
    ]
    run = world.client(*[(name, {}) for name in behaviours], "Done.", tools=tools).run("go")
    failed = "function_failed"
    assert endings(run) == [failed, failed, "timeout", failed, failed, "ok", "ok"]
    assert run.result().outcome == "succeeded"


def test_an_async_function_serves_the_plain_client(world):
    @tool(effects=["write"])
    async def save(request: ToolRequest) -> None:
        (world.project / request.call_id).touch()

    assert world.client(("save", {}), "Done.", tools=[save]).run("go", permission="assisted").result().changed == ["c1"]


def test_the_model_cannot_supply_the_request():
    def note(line: "str", request: Annotated[ToolRequest | None, "the call"] = None) -> None: ...

    assert list(tool(effects=["write"])(note)._declared["parameters"]["properties"]) == ["line"]
