"""The official client's OAuth flow, with the owner's consent given in a browser."""

import asyncio

from browser import call, connect, look, new_page, sign_in
from mcp.client.oauth import BrowserAuth
from playwright.async_api import expect


async def consent(page, url):
    await page.goto(url)
    await sign_in(page)
    await expect(page.get_by_role("heading")).to_contain_text("<b>Test</b> host")
    await page.get_by_label("Also edit files").check()
    await page.get_by_role("button", name="Allow").click()
    await expect(page.get_by_role("alert")).to_have_text("Pick at least one project.")
    await page.get_by_label("laptop:").check()
    await expect(page.get_by_label("Also edit files")).to_be_checked()
    await look(page, "consent")
    await page.get_by_role("button", name="Allow").click()


async def main():
    async with new_page() as page, asyncio.TaskGroup() as tasks:

        async def open_url(url):
            tasks.create_task(consent(page, url))

        async with connect(auth=BrowserAuth("<b>Test</b> host", open_url=open_url)) as client:
            [project] = (await call(client, "list_projects"))["projects"]
            begun = await call(client, "work_on_project", instruction="go", project="project")
            session = begun["session_id"]
            await call(client, "write", session_id=session, path="by-oauth", content="first")
            print(project["client_id"])


asyncio.run(main())
