"""The owner at the console, while a simulated host works. All of the host's text is hostile."""

import asyncio
import re
import sys
from pathlib import Path

from browser import ORIGIN, TOKEN, call, connect, look, new_page, sign_in
from playwright.async_api import expect

HOSTILE = '"><img src=x onerror=alert(1)><script>alert(2)'
NAME = f"{HOSTILE}\u202e{'w' * 90}.txt"
SHOWN_NAME = NAME.replace("\u202e", "\\u{202e}")
BACK_TO_RUN = re.compile("^run ")
COMMAND = f"echo '</code></pre>{HOSTILE}'; printf '\\033[2J' >&2"


async def check(page, name, text):
    await expect(page.locator("main")).to_contain_text(text)
    assert await page.locator("main img, main script").count() == 0
    await look(page, name)


async def press(page, name):
    """By keyboard alone."""
    target = page.locator("button, a, summary").filter(has_text=name).first
    await expect(target).to_be_visible()
    for _ in range(100):
        if await target.evaluate("it => it === document.activeElement"):
            return await page.keyboard.press("Enter")
        await page.keyboard.press("Tab")
    raise AssertionError(f"no key reaches {name}")


async def watch(page, do):
    await expect(page.locator("#runs li")).to_have_count(1)
    edit = {"path": NAME, "content": f"{HOSTILE}\n"}
    assert (await do("write", **edit))["error_kind"] == "approval_required"
    await check(page, "runs", "waits for you")
    await press(page, HOSTILE)
    await check(page, "question", f"+{HOSTILE}")
    await press(page, "Approve")
    await expect(page.locator("#timeline")).to_contain_text("was approved")
    assert (await do("write", **edit))["ok"]
    await expect(page.locator("#facts")).to_contain_text(SHOWN_NAME)

    for command, answer, error in [("rm state", "Deny", "denied"), (COMMAND, "Approve", None)]:
        await do("bash", command=command)
        await press(page, answer)
        await expect(page.locator(".card")).to_have_count(0)
        assert (await do("bash", command=command)).get("error_kind") == error
    await press(page, "log of j2")
    await check(page, "log", f"</code></pre>{HOSTILE}")
    await expect(page.locator("#stderr")).to_contain_text("\\u{1b}[2J")
    await press(page, BACK_TO_RUN)


async def conclude(page, do):
    assert (await do("finish", summary=HOSTILE))["verdict"] == "proven"
    await expect(page.locator("#standing")).to_contain_text("proven the checks exited 0")
    await expect(page.locator("#checks td")).to_contain_text(["sh -c", "failed", "passed"])
    await check(page, "run", HOSTILE)
    async with page.expect_download() as download:
        await press(page, "Download the proof")
    await (await download.value).save_as(sys.argv[1])
    await press(page, "Diff")
    await check(page, "diff", SHOWN_NAME)
    await page.go_back()
    await press(page, "Undo…")
    await check(page, "undo", f"-{HOSTILE}")
    assert Path(NAME).exists()
    await press(page, "Undo these changes")
    await expect(page.locator("main")).to_contain_text("Undone")
    assert not Path(NAME).exists()
    await press(page, BACK_TO_RUN)
    await expect(page.locator("#standing")).to_contain_text("undone")
    await press(page, "Redo…")
    await press(page, "Redo these changes")
    await expect(page.locator("main")).to_contain_text("Redone")
    assert Path(NAME).exists()


async def manage(page):
    await press(page, "Access")
    await expect(page.locator("#runners")).to_contain_text("laptop online")
    await press(page, "Make a personal token")
    await page.get_by_label("What it is for").fill(HOSTILE)
    await page.get_by_label("laptop:").check()
    await look(page, "access")
    await press(page, "Make the token")
    token = await page.locator("#secret").inner_text()
    async with connect(headers={"Authorization": f"Bearer {token.strip()}"}) as reader:
        assert "write" not in [tool.name for tool in (await reader.list_tools()).tools]
    await press(page, "Back")
    await check(page, "tokens", HOSTILE)
    await page.get_by_role("link", name=f"Revoke {HOSTILE}").click()
    await check(page, "revoke", "stops working at once")
    await press(page, "Revoke it")
    await expect(page.locator("#tokens li")).to_have_count(1)
    await press(page, "Add a runner")
    await page.get_by_label("Its name").fill("Builder")
    await press(page, "Make a code")
    await check(page, "enrol", f"probatum runner --server {ORIGIN} --code pbt_enrol_")
    await press(page, "Sign out")
    await expect(page.get_by_role("heading")).to_have_text("Sign in")


async def main():
    async with new_page() as page, connect(headers={"Authorization": f"Bearer {TOKEN}"}) as host:
        troubles = []
        page.on("dialog", lambda dialog: troubles.append(dialog.message))
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.on("console", lambda said: "Policy" in said.text and troubles.append(said.text))
        await page.goto(f"{ORIGIN}/console")
        await look(page, "sign-in")
        await sign_in(page)
        begun = await call(host, "work_on_project", instruction=HOSTILE, project="project")

        async def do(tool, **arguments):
            return await call(host, tool, session_id=begun["session_id"], **arguments)

        await watch(page, do)
        await conclude(page, do)
        await manage(page)
        assert troubles == [], troubles


asyncio.run(main())
