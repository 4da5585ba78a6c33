"""Headless Chromium on a station's console."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = shutil.which("chromium")


@contextmanager
def browsing() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def show(page: Page, url: object, place: str) -> None:
    """Load the console afresh at `place`, such as `panels/7`, and wait for its content."""
    page.goto("about:blank")
    page.goto(f"{url}#/{place}")
    page.wait_for_selector(".page[data-shown]")
