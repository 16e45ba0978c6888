"""The page, in Chromium."""

import os
import signal

import pytest

from tests.cli.running import start
from tests.service.browsing import (
    enter,
    expect,
    fits_its_width,
    launch,
    press,
    settled,
    sync_api,
    titles,
    visit,
)
from tests.service.running import KEY, Client, choice, follow, item, rating

LISTS = "**/v1/recommendations"


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser):
    """A tab in which a script error, a dialog, a breach of policy or another host is a failure."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
    faults = []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.route(
        lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    page.clock.install()
    yield page
    page.close()
    assert faults == []


def screen(page):
    settled(page)
    return [page.inner_text(part) for part in ("#who", "#offer", "#list-card", "#profile")]


def cards(page):
    settled(page)
    return page.locator("#offer strong").all_text_contents()


def test_the_demo_searches_near_a_place_and_its_picks_change_nobody(page):
    demo = start("demo", "--no-browser", text=True, env=os.environ | {"HEEDFUL_API_KEY": ""})
    try:
        link = demo.stdout.readline().strip()
        client = Client(link.partition("/#")[0], link.rpartition("key=")[2])
        real = client.listed("ann"), client.read("profile", user="ann")
        page.goto(link)
        first = settled(page)
        assert first == titles(client.read("recommendations", user="ann"))
        assert "key=" not in page.url
        profile = page.inner_text("#profile")

        page.locator("#places svg").click()
        enter(page, "within km", "2")
        near = page.get_by_label("near", exact=True).input_value()
        found = client.read("recommendations", user="ann", near=near, where="distance<=2")
        assert settled(page) == titles(found) != first
        expect(page.locator("#list .facts").first).to_contain_text("distance")
        for _ in range(3):
            page.locator("#offer button").last.click()
            settled(page)
        assert page.inner_text("#profile") != profile
        expect(page.locator("#choices")).to_have_text("from 15 choices")
        assert (client.listed("ann"), client.read("profile", user="ann")) == real
        press(page, "Start over")
        assert press(page, "Anywhere") == first

        press(page, f"Similar: {first[0]}")
        together = client.read("similar-items", user="ann", item=real[0][0], together=True)
        assert press(page, "Together") == titles(together) != []
        press(page, "Outcomes")
        expect(page.locator("#conclusion")).to_contain_text("The difference is real")
        expect(page.locator(".chart polyline")).to_have_count(2)
        press(page, "Model")
        expect(page.locator("#refits")).to_contain_text("ago")
        expect(page.locator("#evaluation .result").first).to_contain_text("Blend", timeout=240_000)
        expect(page.locator("#traffic")).to_contain_text("POST /v1/recommendations")
        expect(page.locator("#health")).to_have_text("database up, 0 events")
        page.goto("about:blank")
    finally:
        demo.send_signal(signal.SIGINT)
        said = demo.communicate()[1]
    assert demo.returncode == 0, said


def test_the_address_holds_the_view_through_a_reload_back_and_a_sign_in(page, serve, stays, db):
    service = serve(stays, db)
    page.goto(str(service.base_url))
    enter(page, "API key", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not this service's key")
    enter(page, "API key", KEY)
    settled(page)
    enter(page, "User id", "bob")
    expect(page.locator("#list-title")).to_have_text("For bob")
    enter(page, "price from", "200")
    dear = settled(page)
    page.get_by_label("area").select_option("beach")
    asked = {"user": "bob", "where": ["price>=200", "area=beach"]}
    assert settled(page) == titles(service.read("recommendations", **asked)) != dear
    page.locator("#list summary").first.click()
    expect(page.locator(".reasons").first).to_be_visible()
    page.locator(".rest summary").first.click()
    expect(page.locator("#list > li").first.get_by_text("People who are shown it")).to_be_visible()
    expect(page.locator("#profile")).to_contain_text("fine from")
    page.locator("#offer button").first.click()
    expect(page.locator("#tries")).to_contain_text("Trying: chose")
    tried = settled(page)

    page.reload()
    assert settled(page) == tried
    expect(page.get_by_label("price from")).to_have_value("200")
    expect(page.locator("#tries")).to_contain_text("Trying: chose")
    page.evaluate("history.go(-2)")
    expect(page.get_by_label("area")).to_have_value("")
    assert settled(page) == dear
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    enter(page, "API key", KEY)
    assert settled(page) == dear


def test_a_pick_counts_once_and_undo_brings_back_the_same_cards(page, shared):
    first = visit(page, shared)
    press(page, "Show others")
    before = cards(page)
    page.locator("#offer button").first.dblclick(delay=150)
    assert cards(page) != before
    expect(page.locator("#choices")).to_have_text("from 13 choices")
    assert (press(page, "Undo"), cards(page)) == (first, before)


def test_a_click_after_typing_lands_and_the_keyboard_keeps_its_place(page, shared):
    visit(page, shared)
    clicked = cards(page)[1]
    page.get_by_label("price to").fill("60")
    page.locator("#offer button").nth(1).click(delay=300)
    expect(page.locator("#tries")).to_contain_text(f"chose {clicked}")
    assert "price%3C%3D60" in page.url
    for button in page.locator("#offer button").last, page.get_by_label("Not interested").nth(2):
        button.focus()
        for _ in range(2):
            page.keyboard.press("Enter")
            settled(page)
            expect(button).to_be_focused()
    expect(page.locator("#tries")).to_contain_text("after 4 more")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "status 502"),
        (lambda route: route.fulfill(status=200, body='{"items": [{"it'), "not answering"),
        (lambda route: route.abort("connectionreset"), "cannot be reached"),
        (lambda route: route.request.frame.page.clock.fast_forward(21_000), "took too long"),
    ],
    ids=["a proxy's 502", "half an answer", "a cut connection", "a hang"],
)
def test_a_failure_changes_nothing_and_its_message_stays(page, shared, fault, words):
    visit(page, shared)
    before, address = screen(page), page.url
    page.route(LISTS, fault)
    page.locator("#offer button").first.click()
    expect(page.get_by_role("alert").first).to_contain_text(words)
    enter(page, "User id", "bob")
    assert (screen(page), page.url) == (before, address)
    expect(page.get_by_label("User id")).to_have_value("ann")

    page.unroute(LISTS)
    press(page, "Trending")
    with page.expect_response("**/v1/history?*"):
        page.clock.fast_forward(3000)
    expect(page.get_by_role("alert")).to_contain_text(words)
    assert press(page, "Try again") == titles(shared.read("recommendations", user="bob"))
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_bad_filter_is_named_and_a_bad_address_has_a_way_on(page, shared):
    visit(page, shared, "where=colour%3Dred&tab=constructor&tries=null&n=x")
    expect(page.get_by_role("alert")).to_contain_text('there is no attribute "colour"')
    assert len(press(page, "Go to the start")) == 10
    press(page, "Dismiss")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_everything_can_be_reached_at_any_width(page, shared):
    visit(page, shared)
    for tab in "Lists", "Outcomes", "Model":
        press(page, tab)
        for width in 320, 800, 1000:
            page.set_viewport_size({"width": width, "height": 740})
            assert fits_its_width(page), (tab, width)
            if tab == "Lists":
                for part in "#history", "#follows", "#filters", "#offer", "#profile":
                    expect(page.locator(part)).to_be_visible()
                assert page.locator("#offer button").first.bounding_box()["width"] > 120


def test_a_whole_history_comes_in_pages(page, shared):
    visit(page, shared)
    names, turner = [], page.get_by_label("Next page of history")
    while True:
        names += page.locator("#history li [title]").all_text_contents()
        if turner.get_attribute("aria-disabled") == "true":
            break
        turner.click()
    assert names == [each["title"] for each in shared.read("history", user="ann")["ratings"]]


def test_a_guest_likes_and_turns_down(page, shared):
    liked = visit(page, shared, "user=")[0]
    expect(page.locator("#basis")).to_have_text("from what is trending")
    unwanted = press(page, f"Like: {liked}")[0]
    expect(page.locator("#basis")).to_have_text("from their history")
    assert not {liked, unwanted} & set(press(page, f"Not interested: {unwanted}"))
    assert not shared.worker.store.head().position


def test_hiding_asks_first_and_can_be_undone(page, serve, stays):
    service = serve(stays)
    first = visit(page, service)
    press(page, f"Hide: {first[0]}")
    assert service.read("hidden")["total"] == 0
    page.get_by_role("button", name="Hide it").click()
    expect(page.locator("#list .name").first).to_have_text(first[1])
    press(page, "Model")
    press(page, f"Show again: {first[0]}")
    expect(page.get_by_text("No item is hidden")).to_be_visible()
    assert press(page, "Lists") == first


def test_an_erased_person_leaves_the_screen_and_a_stopped_evaluation_ends(page, serve, plays):
    service = serve(plays)
    first = visit(page, service, "user=u0")
    expect(page.locator("#profile-card")).to_have_count(0)
    assert press(page, "Like", exact=False) == first[1:]
    service.erase("u0")
    expect(page.get_by_role("alert")).to_contain_text("has been erased")
    expect(page.locator("#list-title")).to_have_text("For a guest")
    assert "u0" not in page.inner_text("main") + page.url

    left_by_a_killed_worker = {"state": "running", "time": 1e9, "beat": 1e9}
    service.worker.store.set_evaluation(service.lineage(), left_by_a_killed_worker)
    press(page, "Model")
    expect(page.locator("#evaluation")).to_contain_text("The service stopped while it was running")


def test_numbers_are_as_in_the_data_and_markup_stays_text(page, serve, stays):
    markup = '<img src=x onerror="alert(1)"><script>alert(2)</script>'
    service = serve(stays)
    service.tell(item("odd", markup, price=199.99, year=1998, area=markup), rating(markup, "h1"))
    service.tell(item("h1", markup), follow(markup, f"<b>{markup}"))
    service.tell(choice("ann", ["h2"], None) | {"arm": markup})
    visit(page, service)
    enter(page, "User id", markup)
    expect(page.locator("#list-title")).to_have_text(f"For {markup}")
    page.get_by_label("area").select_option(markup)
    assert settled(page) == [markup]
    assert page.locator("#list .facts b").all_text_contents() == ["199.99", "1998"]
    assert page.locator("main img, main script, #about b").count() == 0
    press(page, "Outcomes")
    expect(page.locator("#arms")).to_contain_text(markup)


def test_the_reference_runs_its_examples_on_real_ids_and_stores_nothing(page, shared):
    page.add_init_script(f"sessionStorage.setItem('heedful-key', '{KEY}')")
    page.goto(f"{shared.base_url}/docs")
    expect(page.get_by_text("WRITES: store events")).to_be_visible()
    for method, route in ("get", "explanation"), ("post", "rank"), ("post", "events"):
        block = page.locator(f".opblock-{method}:has([data-path='/v1/{route}'])")
        block.locator(".opblock-summary-control").click()
        with page.expect_response(f"**/v1/{route}*") as sent:
            block.locator("button.execute").click()
        assert sent.value.status == 200, sent.value.text()
        assert "SOME_" not in sent.value.url + sent.value.text()
    assert shared.worker.store.head().position == 0
