"""A real browser, and what the tests of the page ask of a tab."""

import shutil

import pytest

from tests.service.running import KEY

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=60_000)

_FLAGS = "disable-gpu disable-quic disable-background-networking disable-component-update"


def launch(playwright):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("there is no chromium on PATH")
    flags = [f"--{flag}" for flag in _FLAGS.split()]
    return playwright.chromium.launch(executable_path=path, args=flags)


def visit(page, service, view="user=ann"):
    page.goto(f"{service.base_url}#key={KEY}&{view}")
    return settled(page)


def settled(page):
    """The names in the list, once nothing is loading."""
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page.locator("#list .name").all_text_contents()


def press(page, name, exact=True):
    page.get_by_role("button", name=name, exact=exact).first.click()
    return settled(page)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def titles(answer):
    return [each["title"] for each in answer["items"]]


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
