"""The review page in Chromium. With SCREENSHOTS set to a folder, tests leave their screenshots there."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

LAPTOP = {"width": 1366, "height": 700}
_PATIENCE = 30_000  # milliseconds

expect.set_options(timeout=_PATIENCE)


@contextmanager
def chromium(**options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(viewport=LAPTOP, locale="en-GB", **options)
        context.set_default_timeout(_PATIENCE)
        yield context
        browser.close()


class Tab:
    """It fails if the page throws, breaks its own security policy, or asks any other server."""

    def __init__(self, context, url):
        self.page, self._faults = context.new_page(), []
        self.page.on("pageerror", self._faults.append)
        self.page.on("console", lambda line: "Policy" in line.text and self._faults.append(line.text))
        own = (re.match("http://[^/]+", url)[0], "blob:")
        self.page.on("request", lambda asked: asked.url.startswith(own) or self._faults.append(asked.url))
        self.page.goto(url)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.screenshot("failed")
        self.page.close()
        assert self._faults == []

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def cell(self, name):
        return self[".cell"].filter(has=self.page.get_by_role("heading", name=name, exact=True))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def found(self, words):
        """The rectangle of these words, by way of the search."""
        self.press("/")
        self.page.keyboard.insert_text(words)
        expect(self["#matches"]).to_contain_text("1 of")
        expect(self[".mark.current"]).to_be_in_viewport()
        box = self[".mark.current"].evaluate("mark => mark.getBoundingClientRect().toJSON()")
        self.press("Escape")
        return box

    def drag_over(self, words):
        box = self.found(words)
        self.page.mouse.move(box["left"] + 4, middle := box["top"] + box["height"] / 2)
        self.page.mouse.down()
        self.page.mouse.move(box["right"] - 4, middle, steps=3)
        self.page.mouse.up()

    def screenshot(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"))
