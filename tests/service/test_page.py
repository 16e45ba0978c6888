"""The page, in Chromium."""

import os
import shutil
import signal

import pytest

from tests.cli.running import start
from tests.service.running import KEY, Client, follow, item, rating

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=30_000)

_FLAGS = "disable-gpu disable-quic disable-background-networking disable-component-update"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("there is no chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[f"--{f}" for f in _FLAGS.split()]
        )


@pytest.fixture
def page(browser):
    """A tab in which a script error, a dialog or a request to another host fails the test."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.route(
        lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert faults == []


def settled(page):
    expect(page.locator("#lists")).to_have_attribute("aria-busy", "false")
    return page.locator("#list .name").all_text_contents()


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_in_the_demo_a_choice_moves_the_list_and_the_profile_but_not_the_person(page):
    demo = start("demo", "--no-browser", text=True, env=os.environ | {"HEEDFUL_API_KEY": ""})
    try:
        link = demo.stdout.readline().strip()
        client = Client(link.partition("/#")[0], link.rpartition("key=")[2])
        real = client.read("recommendations", user="ann"), client.read("profile", user="ann")
        page.goto(link)
        first = settled(page)
        assert first == [each["title"] for each in real[0]["items"]]
        assert "key=" not in page.url
        profile = page.inner_text("#profile")
        for _ in range(3):
            page.locator("#offer button").last.click()
            settled(page)
        assert settled(page) != first
        assert page.inner_text("#profile") != profile
        expect(page.locator("#choices")).to_have_text("from 15 choices")
        assert (
            client.read("recommendations", user="ann"),
            client.read("profile", user="ann"),
        ) == real
        page.get_by_text("Start over").click()
        assert settled(page) == first

        page.locator("#to-model").click()
        expect(page.locator("#evaluation .result").first).to_contain_text("Blend", timeout=120_000)
        expect(page.locator("#traffic")).to_contain_text("POST /v1/recommendations")
        expect(page.locator("#health")).to_have_text("database up, 0 events")
        page.goto("about:blank")
    finally:
        demo.send_signal(signal.SIGINT)
        said = demo.communicate()[1]
    assert demo.returncode == 0, said


def test_the_page_asks_for_the_key_and_then_filters_and_explains(page, shared):
    page.goto(str(shared.base_url))
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this service's key")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    settled(page)
    page.get_by_label("User id").fill("bob")
    page.keyboard.press("Enter")
    expect(page.locator("#list-title")).to_have_text("For bob")
    page.get_by_label("price from").fill("200")
    page.get_by_label("area").select_option("beach")
    page.get_by_label("price from").blur()
    wanted = shared.read("recommendations", user="bob", where=["price>=200", "area=beach"])["items"]
    assert settled(page) == [each["title"] for each in wanted]
    page.locator("#list summary").first.click()
    expect(page.locator(".reasons").first).to_contain_text("would notice")


def test_a_guest_on_a_phone_gets_a_list_from_what_they_like(page, shared):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{shared.base_url}#key={KEY}")
    settled(page)
    page.get_by_role("button", name="a guest").click()
    liked = settled(page)[0]
    expect(page.locator("#basis")).to_have_text("from what is popular")
    page.get_by_role("button", name=f"Like {liked}").first.click()
    expect(page.locator("#basis")).to_have_text("from their ratings")
    assert liked not in settled(page)
    assert fits_its_width(page)
    page.locator("#to-model").click()
    expect(page.locator("#traffic tr").first).to_be_visible()
    assert fits_its_width(page)


def test_markup_in_titles_ids_and_attributes_stays_text(page, serve, stays):
    markup = '<img src=x onerror="alert(1)"><script>alert(2)</script>'
    service = serve(stays)
    service.tell(item("odd", markup, price=9000, area=markup), rating(markup, "h1"))
    service.tell(item("h1", markup), follow(markup, f"<b>{markup}"))
    page.goto(f"{service.base_url}#key={KEY}")
    settled(page)
    page.get_by_label("User id").fill(markup)
    page.keyboard.press("Enter")
    expect(page.locator("#list-title")).to_have_text(f"For {markup}")
    page.get_by_label("area").select_option(markup)
    assert settled(page) == [markup]
    assert page.locator("main img, main script, #about b").count() == 0


def test_a_model_with_no_attributes_can_be_tried_by_liking(page, serve, plays):
    page.goto(f"{serve(plays).base_url}#key={KEY}&user=u0")
    first = settled(page)
    expect(page.locator("#profile-card")).to_be_hidden()
    page.get_by_role("button", name="Like").first.click()
    assert settled(page) == first[1:]


def test_the_api_documentation_needs_no_outside_assets(page, shared):
    page.goto(str(shared.base_url.join("/docs")))
    expect(page.get_by_text("/v1/suggested-follows")).to_be_visible()
