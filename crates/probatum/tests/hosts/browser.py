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
# The ordinary words that are laid out over two lines.
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) {
    const text = texts.currentNode, range = document.createRange();
    for (const word of text.data.matchAll(/(?<=^|\\s)[A-Za-z]{2,11}(?=$|\\s)/g)) {
      range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((it) => it.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""
expect.set_options(timeout=NEVER_MS)


@contextlib.asynccontextmanager
async def new_page():
    async with async_playwright() as playwright:
        program = shutil.which("chromium")
        browser = await playwright.chromium.launch(executable_path=program, args=[ONLY_LOOPBACK])
        page = await browser.new_page(ignore_https_errors=True)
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
    """Nothing may stick out sideways, and no word may break. If SHOTS names a directory, each view is saved there."""
    for width, scheme, size in [(360, "dark", 100), (360, "light", 200), (1280, "light", 100)]:
        await page.set_viewport_size({"width": width, "height": 740})
        await page.emulate_media(color_scheme=scheme)
        await page.evaluate(f"document.documentElement.style.fontSize = '{size}%'")
        if shots := os.environ.get("SHOTS"):
            await page.screenshot(path=f"{shots}/{name}-{width}-{size}.png", full_page=True)
        assert await page.evaluate("document.documentElement.scrollWidth") <= width, name
        assert (broken := await page.evaluate(BROKEN_WORDS)) == [], (name, broken)
        colour = await page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (colour == "rgb(255, 255, 255)") == (scheme == "light"), colour
