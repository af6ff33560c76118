"""Fixtures and gestures for tests of the page, in headless Chromium on the real service."""

import shutil
import subprocess
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import eventually, free_port

OPTIONS = [
    *("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu", "--disable-quic"),
    *("--no-first-run", "--disable-sync", "--disable-extensions"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE = 30_000
MARKUP = '<script>document.title="run"</script><img src=x onerror="document.title=1">'


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The address of the one browser that all tests share."""
    if not (program := shutil.which("chromium")):
        pytest.skip("the page's tests need chromium on PATH")
    port, home = free_port(), tmp_path_factory.mktemp("chromium")
    command = [program, *OPTIONS, f"--remote-debugging-port={port}", f"--user-data-dir={home}"]

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/json/version").is_success

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def browser(chromium):
    """For one module only, since Playwright's event loop is in the way of async tests."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.connect_over_cdp(chromium)


@pytest.fixture
def visit(browser, serve):
    """Opens the page of a `Memory`. A script error, or anything the CSP blocks, fails the test."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(PATIENCE)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))

    def visit_(memory, fragment=""):
        page = context.new_page()
        page.goto(f"{serve(memory).base_url}/#{fragment}")
        return page

    yield visit_
    context.close()
    assert faults == []


def load(memory, corpus):
    memory.add([{"id": path.name, "text": path.read_text()} for path in corpus.glob("*.md")])
    return memory


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def turn_to(page, view):
    page.get_by_label("Views").get_by_role("link", name=view).click()


def expect_to_fit(page):
    """Once all is loaded, nothing is wider than the window."""
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
