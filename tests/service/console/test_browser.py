"""The console in headless Chromium, on a real `aoi serve` with a short simulated line."""

import itertools
import os
import re
import signal

import pytest
from playwright.sync_api import expect

from benchmarks.browser import CHROMIUM, browsing, show
from benchmarks.serving import serving
from tests.scenery import dot, plate
from tests.service.test_serve import png

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
expect.set_options(timeout=60_000)

HOSTILE = "<img src=x onerror=alert(1)>"
PLATE = {"left": 200, "top": 400, "width": 640, "height": 640}
LINE = {"kind": "simulated", "triggered": True, "seed": 3, "bad_share": 0.5, "max_defects": 1}
NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    (folder / "small.toml").write_text("roi = {left = 200, top = 400, width = 640, height = 640}")
    camera = LINE | {"columns": 1040, "rows": 1440, "plate": PLATE}
    settings = {"recipe": "small.toml", "camera": camera, "budget_s": 60}
    with serving(folder, settings) as (client, pid):
        client.pid = pid
        yield client


@pytest.fixture(scope="module")
def browser():
    with browsing() as chromium:
        yield chromium


@pytest.fixture
def page(browser, web):
    """It fails its test if a script fails, a dialog opens, or anything else is asked for."""
    page, wrong = browser.new_page(locale="en-GB"), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: wrong.append(error))
    page.on("dialog", lambda dialog: (wrong.append(dialog.message), dialog.dismiss()))
    own = str(web.base_url), "blob:"
    page.on("request", lambda request: request.url.startswith(own) or wrong.append(request.url))
    yield page
    page.close()
    assert wrong == []


def scan(web, verdict, name="P"):
    """Plates, until one has this verdict."""
    for number in itertools.islice(NUMBERS, 30):
        panel = web.post("/api/v1/parts", params={"part_id": f"{name}{number}", "lot": name}).json()
        if panel["verdict"] == verdict:
            return panel
    pytest.fail(f"no plate was {verdict}: {panel['reasons']}")


def sign_in(page, web):
    page.get_by_label("Your name").fill("Li Wei")
    page.get_by_label("The station's token").fill(web.headers["Authorization"].split()[1])
    page.keyboard.press("Enter")


def test_a_verdict_arrives_with_its_reason_and_a_hostile_id_stays_text(page, web):
    show(page, web.base_url, "live")
    expect(page.locator("#simulated")).to_contain_text("The line is simulated")
    panel = scan(web, "NG", HOSTILE)
    expect(page.locator("#part")).to_have_text(panel["part_id"])
    expect(page.locator("#verdict")).to_have_text("NG")
    expect(page.locator(".hero .reasons")).to_contain_text("mm: none is allowed")
    expect(page.locator(".map .pin.defect")).to_have_count(len(panel["defects"]))
    expect(page.locator(".map image[href]")).to_have_count(1)
    web.post("/api/v1/panels", content=png(plate(640, 640)))  # An upload's OK is not the line's.
    for place in ("live", "panels?origin=line", f"panels/{panel['id']}", f"review/{panel['id']}"):
        page.goto(f"{web.base_url}#/{place}")
        expect(page.locator(".page[data-shown]")).to_contain_text(panel["part_id"])
        expect(page.locator("main img")).to_have_count(0)
    page.get_by_role("link", name="Live").click()
    expect(page.locator("#verdict")).to_have_text("NG")


def test_a_panel_is_found_and_shows_its_proof_at_a_true_scale(page, web):
    panel = scan(web, "NG")
    show(page, web.base_url, "panels")
    page.get_by_label("Part ID").fill(panel["part_id"])
    page.get_by_label("From").fill("2020-01-01T00:00")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator("tbody a").click()
    expect(page.locator(".page.panel")).to_contain_text(re.compile(r"(\d+) of \1.*small v\d"))
    bar, drawn = page.locator(".map .scale"), page.locator(".map rect.plate")
    for _ in range(2):
        page.get_by_label("Zoom in").click()
        plate_px = drawn.evaluate("rect => rect.getBBox().width * rect.getScreenCTM().a")
        mm = float(bar.inner_text().split()[0]) * plate_px / bar.bounding_box()["width"]
        assert mm == pytest.approx(640 * 0.0191, rel=0.02)


def test_a_panel_is_reviewed_by_keyboard(page, web):
    pixels = dot(dot(plate(640, 640), 200, 300, 11), 400, 500, 11)
    panel = web.post("/api/v1/panels", content=png(pixels)).json()
    show(page, web.base_url, "review")
    page.keyboard.press("3")
    sign_in(page, web)
    expect(page.locator("#defect")).to_have_text("Defect 2 of 2")
    page.keyboard.press("2")
    page.keyboard.press("o")
    expect(page.get_by_label("Why is this OK, and not NG?")).to_be_focused()
    page.keyboard.type("wiped on line 1")
    page.keyboard.press("Enter")
    expect(page).not_to_have_url(re.compile(rf"review/{panel['id']}\b"))
    review = web.get(f"/api/v1/panels/{panel['id']}/review").json()
    assert [(mark["defect"], mark["label"]) for mark in review["marks"]] == [
        (0, "dust"),
        (1, "false"),
    ]
    (decision,) = review["decisions"]
    assert [decision[key] for key in ("verdict", "author", "reason")] == [
        "OK",
        "Li Wei",
        "wiped on line 1",
    ]
    assert web.get(f"/api/v1/panels/{panel['id']}").json() == panel


def test_a_recipe_is_previewed_saved_and_rolled_back(page, web):
    bad = scan(web, "NG")
    web.post(f"/api/v1/panels/{bad['id']}/decisions", json={"verdict": "NG", "author": "A"})
    show(page, web.base_url, "recipes")
    for kind in ("point", "line"):
        sizes = page.locator(f"fieldset[name={kind}]")
        sizes.get_by_label("Allow small ones").click()
        sizes.get_by_label("Length up to, mm").fill("30")
    page.locator(".card.ignored").get_by_role("button", name="Add").click()
    for edge in ("Right, mm", "Bottom, mm"):
        page.get_by_label(edge).fill("0.5")
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    page.get_by_role("button", name="Preview").click()
    sign_in(page, web)
    expect(page.locator(".escapes")).to_contain_text("become OK; reviewers confirmed 1 of them bad")
    expect(page.locator(".escapes tbody tr").first).to_contain_text(bad["part_id"])
    page.get_by_label("Why this change?").fill("a trial")
    page.get_by_role("button", name="Save as v2").click()
    expect(page.locator("#versions > li").first).to_contain_text(re.compile("v2.*a trial.*Li Wei"))
    lax = scan(web, "OK")
    assert web.get(f"/api/v1/panels/{lax['id']}/recipe").json()["version"] == 2

    page.get_by_role("button", name="Roll back").click()
    page.get_by_role("button", name="Preview").click()
    page.get_by_label("Why this change?").fill("too lax")
    page.get_by_role("button", name="Save as v3").click()
    expect(page.locator("#versions > li").first).to_contain_text("rolled back")
    assert scan(web, "NG")["provenance"] == bad["provenance"]


def test_every_page_switches_language_and_remembers_it(page, web):
    panel = scan(web, "NG")
    show(page, web.base_url, "live")
    page.locator("#language").click()
    page.reload()
    for place, text in {
        "live": "不允许出现",
        "panels": "不允许出现",
        f"panels/{panel['id']}": "检测完整性",
        "review": "可擦灰尘",
        "trends": "进板前沿",
        "recipes": "尺寸标准",
        "proof": "检出灵敏度",
    }.items():
        page.goto(f"{web.base_url}#/{place}")
        expect(page.locator(".page[data-shown]")).to_contain_text(text)
        assert not re.search("undefined|NaN|null", page.locator("body").inner_text())
    expect(page.locator("html")).to_have_attribute("lang", "zh-CN")


def test_off_loopback_nothing_shows_without_the_token(page, web):
    def as_another_host(route):
        route.fulfill(response=route.fetch(headers=route.request.headers | {"host": "aoi.example"}))

    scan(web, "OK")
    page.route("**/api/v1/events*", as_another_host)
    page.goto(str(web.base_url))
    page.locator("main").get_by_role("button", name="Sign in").click()
    page.get_by_label("Your name").fill("Li Wei")
    page.get_by_label("The station's token").fill("错")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_contain_text("That is not the station's token.")
    expect(page.locator("#verdict")).to_have_count(0)
    page.unroute_all(behavior="wait")  # It cannot pass on a stream that never ends.
    sign_in(page, web)
    expect(page.locator("#verdict")).to_have_text("OK")


def test_a_failed_golden_plate_takes_the_verdict_off_the_screen(page, web):
    show(page, web.base_url, f"panels/{scan(web, 'NG')['id']}")
    page.get_by_role("button", name="Register as golden").click()
    sign_in(page, web)
    page.get_by_label("Name", exact=True).fill("样板 1")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Check with the next plate").click()
    expect(page.locator("#banners")).to_contain_text("Feed the golden plate now")
    web.post("/api/v1/parts?part_id=another")
    expect(page.locator(".golden")).to_contain_text("Failed")
    page.get_by_role("link", name="Live").click()
    expect(page.locator(".hero")).to_have_text("Not readyA golden plate failed its check")
    page.get_by_role("link", name="Self-check").click()
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#health")).to_have_text("Ready")


def test_a_hidden_tab_drops_its_verdict_and_catches_up(page, web):
    def hide(hidden):
        page.evaluate(
            f"Object.defineProperty(document, 'hidden', {{value: {hidden}, configurable: true}})"
        )
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    scan(web, "OK")
    show(page, web.base_url, "live")
    hide("true")
    expect(page.locator("#verdict")).to_have_count(0)
    scan(web, "NG")
    hide("false")
    expect(page.locator("#verdict")).to_have_text("NG")


def test_an_ok_leaves_the_screen_when_the_station_falls_silent(page, web):
    scan(web, "OK")
    show(page, web.base_url, "live")
    expect(page.locator("#verdict")).to_have_text("OK")
    os.kill(web.pid, signal.SIGSTOP)  # Its sockets stay open.
    try:
        expect(page.locator("#verdict")).to_have_text("No link")
        expect(page.locator("#banners")).to_contain_text("The connection to the station is lost")
        assert "OK" not in page.locator("body").inner_text()
    finally:
        os.kill(web.pid, signal.SIGCONT)
    expect(page.locator("#verdict")).to_have_text("OK")
    page.context.set_offline(True)
    expect(page.locator("#verdict")).to_have_text("No link")


def test_the_self_check_hides_nothing_when_all_its_alarms_stand(page, web):
    report = web.get("/api/v1/proof").json()
    miss = {"at": "2027-01-02T08:00:00Z", "panel_id": 1, "part_id": HOSTILE, "kind": "point"}
    miss |= {"score": 0.9, "box_xyxy": [1, 2, 3, 4]}
    counted = {"painted": 50, "found": 50, "usual_share": 1}
    report |= {"state": "dropped", "evidence": 1, "blur_px": 1.2, "usual_share": 0.8}
    report["cells"] = [cell | counted for cell in report["cells"]]
    report["screen"] |= {"mode": "withheld", "miss": miss}
    page.route("**/api/v1/proof?*", lambda route: route.fulfill(json=report))
    show(page, web.base_url, "proof")
    expect(page.locator(".share")).to_have_count(28)
    overflowing = """boxes => boxes.map(box =>
        Math.max(box.scrollHeight - box.clientHeight, box.scrollWidth - box.clientWidth))"""
    for width, height in ((1920, 1080), (1366, 768), (1280, 1024)):
        page.set_viewport_size({"width": width, "height": height})
        boxes = page.locator(".sensitivity, .audit, .cells .scroll")
        assert boxes.evaluate_all(overflowing) == [0, 0, 0]
