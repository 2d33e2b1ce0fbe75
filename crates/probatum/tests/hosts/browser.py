"""Headless Chromium, which can reach nothing but loopback, and a simulated host."""

import contextlib
import os
import shutil

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from playwright.async_api import async_playwright, expect

ORIGIN, TOKEN = os.environ["ORIGIN"], os.environ["TOKEN"]
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
NEVER_MS = 120_000
expect.set_options(timeout=NEVER_MS)


@contextlib.asynccontextmanager
async def new_page():
    async with async_playwright() as playwright:
        program = shutil.which("chromium")
        browser = await playwright.chromium.launch(executable_path=program, args=[ONLY_LOOPBACK])
        page = await browser.new_page()
        page.set_default_timeout(NEVER_MS)
        yield page
        await browser.close()


async def sign_in(page):
    """By keyboard alone."""
    await expect(page.get_by_label("The server's token")).to_be_focused()
    await page.keyboard.type(TOKEN)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def connect(**how):
    http = httpx2.AsyncClient(timeout=120, **how)
    return Client(streamable_http_client(f"{ORIGIN}/mcp", http_client=http))


async def call(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).structured_content


async def look(page, name):
    """Nothing may stick out sideways. With SHOTS set to a directory, each view is saved there."""
    for width, scheme in [(360, "dark"), (1280, "light")]:
        await page.set_viewport_size({"width": width, "height": 740})
        await page.emulate_media(color_scheme=scheme)
        assert await page.evaluate("document.documentElement.scrollWidth") <= width, name
        colour = await page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (colour == "rgb(255, 255, 255)") == (scheme == "light"), colour
        if shots := os.environ.get("SHOTS"):
            await page.screenshot(path=f"{shots}/{name}-{width}.png", full_page=True)
