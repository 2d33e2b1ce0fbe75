import asyncio

import pytest

from probatum import AsyncProbatum, UsageError, tool

WRITE = ("write", {"path": "f", "content": "new"})


def test_the_async_client_tells_the_same_story(world):
    async def story():
        client = world.client(WRITE, "Done.", "Again.", kind=AsyncProbatum)
        chat = client.chat(checks=["grep -q new f"])
        types = [event.type async for event in chat.send("go")]
        await client.approve(chat.run_id)
        assert (await client.resume(chat.run_id).result()).verdict == "proven"
        assert (await chat.send("more").result()).text == "Again."
        exported = await client.export("last", world.root / "proof.json")
        assert (await client.verify(exported.path)).status == "proven"
        assert (await client.undo("last")).applied and (await client.redo("last")).applied
        with pytest.raises(UsageError, match="no unknown effect"):
            await client.reconcile("last", "c1", "not_run")
        with pytest.raises(UsageError, match=r"scenarios\.yaml"):
            await client.eval()
        await client.undo("last")
        return types

    assert asyncio.run(story()) == [event.type for event in world.client(WRITE).run("go", checks=["grep -q new f"])]


def test_callbacks_run_on_the_callers_loop_and_a_late_one_is_cancelled(world):
    async def story():
        loops, cancelled = [], asyncio.Event()

        async def approve(_):
            loops.append(asyncio.get_running_loop())
            return True

        @tool(effects=["write"], timeout=1)
        async def hang() -> None:
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        run = world.client(("hang", {}), "Done.", kind=AsyncProbatum, tools=[hang], approve=approve).run("go")
        assert [event.error_kind async for event in run if event.type == "call_finished"] == ["timeout", None]
        await cancelled.wait()
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(story())


def test_cancelling_the_waiter_or_leaving_the_block_aborts(world):
    async def story():
        client = world.client(("bash", {"command": "sleep 300"}), kind=AsyncProbatum)
        run = client.run("go", permission="full")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(run.result(), 0.01)
        async with client.run("go", permission="full") as other:
            pass
        assert [(await it.result()).outcome for it in (run, other)] == ["aborted", "aborted"]

    asyncio.run(story())
