"""The console's pitfalls, a function for each. Usage: console_cases.py FUNCTION [ARGUMENT]"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from browser import ORIGIN, TOKEN, call, connect, look, new_page, sign_in
from playwright.async_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def follow(page, name):
    await page.get_by_role("link", name=name).first.click()


async def shows(page, *texts):
    for text in texts:
        await expect(page.locator("main")).to_contain_text(text, use_inner_text=True)


async def session(page, host):
    begun = await call(host, "work_on_project", instruction="work", project="project")
    await page.goto(f"{ORIGIN}/console/runs/laptop/{begun['session_id']}")
    return lambda tool, **arguments: call(host, tool, session_id=begun["session_id"], **arguments)


def with_a_host(case):
    async def run(page):
        async with connect(headers={"Authorization": f"Bearer {TOKEN}"}) as host:
            await case(page, await session(page, host))

    return run


async def long_texts(page):
    await follow(page, "request 1")
    await shows(page, "request 3", "answer 8", "60 lines in all")
    await expect(page.locator("#answer")).not_to_contain_text("answer 60", use_inner_text=True)
    await page.locator("#answer summary").click()
    await shows(page, "answer 60")
    await look(page, "long")


@with_a_host
async def double_tap(page, do):
    for name in ["first", "second"]:
        await do("bash", command=f"touch {name}")
    await page.reload()
    approve = button(page, "Approve").first
    await approve.scroll_into_view_if_needed()
    box = await approve.bounding_box()
    await page.mouse.click(box["x"] + 9, box["y"] + 9)
    # The second tap comes as soon as the next page is there, wherever that has its buttons.
    await page.wait_for_url("**held*")
    assert await page.evaluate("async () => (await (await fetch(location)).text()).includes('Approve<')") is False
    await page.mouse.click(box["x"] + 9, box["y"] + 9)
    await shows(page, "You have approved c2: touch first", "Allow c3?")
    await look(page, "answered")
    assert (await do("bash", command="touch first"))["ok"]
    assert (await do("bash", command="touch second"))["error_kind"] == "approval_required"
    await page.get_by_label("Why not").fill("one is enough")
    await page.keyboard.press("Enter")
    await shows(page, "You have denied c3")
    assert "one is enough" in (await do("bash", command="touch second"))["message"]


@with_a_host
async def stale_undo(page, do):
    await do("write", path="seen", content="")
    await follow(page, "Undo…")
    await do("write", path="unseen", content="")
    await button(page, "Undo these changes").click()
    await shows(page, "Nothing was done", "unseen")
    assert Path("seen").exists() and Path("unseen").exists()
    await button(page, "Undo these changes").click()
    await shows(page, "Undone")
    await follow(page, "Runs")
    await expect(page.locator("#runs .badges")).to_contain_text("undone")


async def paused_review(page):
    await follow(page, "do the task")
    await shows(page, "it fails on the old code")
    await look(page, "review")
    await follow(page, "passed")
    await expect(page.locator("#command")).to_have_text("python3 -m unittest")
    await page.go_back()
    await button(page, "Reject").click()
    await shows(page, "you have rejected the change", "probatum resume", "changed tests were rejected")
    await expect(page.locator("#standing")).not_to_contain_text("waits for you")


async def paused_approval(page):
    await follow(page, "do the task")
    await button(page, "Approve").click()
    await shows(page, "you have approved c1, and the run has yet to go on", "probatum resume")
    await expect(page.locator("main")).not_to_contain_text("your answer")


async def many_runs(page):
    rows = page.locator("#runs li")
    await expect(rows).to_have_count(51)
    await expect(rows.first).to_contain_text("waits for you")
    await follow(page, "Older")
    await expect(rows).to_contain_text(["number 1"])
    await expect(rows).to_have_count(1)
    await page.get_by_label("Filter").fill("NUMBER 51 succeeded")
    await button(page, "Filter").click()
    await expect(rows.filter(has_text="number 51")).to_have_count(1)
    await expect(rows.filter(has_text="waits")).to_have_count(0)
    await look(page, "filter")
    await follow(page, "Runs")
    await follow(page, "do the task")
    await shows(page, "The model asks", "Which colour?", "green")
    await look(page, "asked")


async def killed_run(page):
    await follow(page, "do the task")
    await expect(page.locator("#standing")).to_contain_text("running")
    os.kill(int(sys.argv[2]), signal.SIGKILL)
    await expect(page.locator("#standing .badges")).to_contain_text("killed")


async def tokens(page):
    await follow(page, "Access")
    await page.get_by_text("Make a personal token").click()
    await page.get_by_label("What it is for").fill("nightly")
    await page.get_by_label("Days until").fill("99999999")
    await page.get_by_label("Also edit files").check()
    await button(page, "Make the token").click()
    await shows(page, "Pick at least one project")
    await expect(page.get_by_label("Also edit files")).to_be_checked()
    await page.get_by_label("laptop:").check()
    await button(page, "Make the token").click()
    await shows(page, "Copy it now")
    await page.reload()
    await shows(page, "made already")
    token = page.locator("#tokens li").filter(has_text="nightly")
    await expect(token).to_have_count(1)
    await expect(token).not_to_contain_text("until")


@with_a_host
async def ways_on(page, do):
    await follow(page, "Stop…")
    await look(page, "stop")
    assert (await do("bash", command="true"))["ok"]
    await button(page, "Stop the session").click()
    await shows(page, "the owner stopped it")
    for path in ["nothing/here", "console/runs/laptop/0123456789ab", "oauth/authorize"]:
        await page.goto(f"{ORIGIN}/{path}")
        await look(page, "error")
        await follow(page, "All runs")
        await expect(page.locator("#title")).to_have_text("Runs")


async def main():
    async with new_page() as page:
        await page.goto(ORIGIN)
        await sign_in(page)
        await globals()[sys.argv[1]](page)


asyncio.run(main())
