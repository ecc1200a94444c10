"""What the canvas shows is read back from its pixels."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.driving import open_analyse, upload, wait_for_film
from tests.browser.reading_page import open_reading, press, queue_up, wait_for_case
from uqcxr.examples import offline_example
from uqcxr.imaging.decoding import read_film

pytestmark = pytest.mark.browser


@pytest.fixture
def viewer(page, server):
    return open_analyse(page, server)


def picture(page):
    """Return the canvas as (row, column, RGBA), once it has been painted."""
    url = page.get_by_role("img", name="The film").evaluate(
        """async canvas => {
          for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
          while (canvas.ariaBusy === "true") await new Promise(requestAnimationFrame);
          return canvas.toDataURL();
        }"""
    )
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))).astype(int)


def film_part(shown):
    rows, columns = np.nonzero(shown[..., 3] == 255)
    return shown[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1, :3]


def after(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return picture(page)


def point(page, x, y):
    box = page.get_by_role("img", name="The film").bounding_box()
    page.mouse.move(box["x"] + x, box["y"] + y)


def drag(page, right, down, button="left", start=(300, 300)):
    point(page, *start)
    page.mouse.down(button=button)
    point(page, start[0] + right, start[1] + down)
    page.mouse.up(button=button)
    return picture(page)


def test_the_keys_and_drags_work_with_no_answer_from_the_server(viewer):
    viewer.route("**/api/**", lambda route: None)
    plain = after(viewer, "h")
    greys = film_part(plain)[..., 0]
    pixels = read_film(offline_example().path).pixels.clip(0, 1) * 255
    truth = Image.fromarray(pixels).resize(greys.shape[::-1], Image.Resampling.BOX)
    assert np.abs(greys - np.asarray(truth)).mean() < 1.5

    assert np.array_equal(film_part(after(viewer, "i"))[..., 0], 255 - greys)
    assert np.array_equal(after(viewer, "i", "+", "-"), plain)
    assert film_part(after(viewer, "-")).shape[0] == pytest.approx(len(greys) / 1.25, abs=1)
    assert np.array_equal(after(viewer, "="), plain)

    assert film_part(drag(viewer, -100, 0)).std() > 1.1 * greys.std()
    assert np.array_equal(after(viewer, "Space"), plain)
    assert film_part(drag(viewer, 0, 100)).mean() < greys.mean() - 20
    after(viewer, "Space")
    panned = drag(viewer, 40, 30, "right")
    assert np.abs(panned[130:530, 140:540] - plain[100:500, 100:500]).max() <= 1

    assert np.array_equal(after(viewer, "Space", "Shift+ArrowUp")[160:500], plain[100:440])
    assert film_part(after(viewer, "Space", ",")).mean() < greys.mean() - 5
    assert film_part(after(viewer, "Space", ">")).std() > greys.std()

    viewer.keyboard.press("?")
    expect(viewer.get_by_role("dialog", name="Keys")).to_contain_text("Window and level")
    viewer.keyboard.press("Escape")
    expect(viewer.get_by_role("dialog", name="Keys")).to_be_hidden()
    assert np.ptp(after(viewer, "ArrowDown", "v", "m", "]")[..., :3], axis=2).max() > 0


def test_the_wheel_zooms_about_the_pointer(viewer):
    before = after(viewer, "h")[..., 0]
    point(viewer, 200, 150)
    with_zoom = viewer.locator(".corner.bottom.left")
    unzoomed = with_zoom.text_content()
    viewer.mouse.wheel(0, -200)
    expect(with_zoom).not_to_have_text(unzoomed)
    growth, steps = np.exp(200 / 500), np.arange(-60, 60)

    def around(shown, scale):
        rows, columns = (np.rint(centre + steps * scale).astype(int) for centre in (150, 200))
        return shown[np.ix_(rows, columns)]

    assert np.abs(around(picture(viewer)[..., 0], growth) - around(before, 1)).mean() < 3


def test_a_narrow_window_shows_what_eight_bits_would_lose(viewer):
    ramp = np.tile(np.linspace(0, 65535, 512), (512, 1))
    # Stripes of a sixth of an 8-bit step, about the middle grey.
    ramp[128:384] = 32768 + np.where(np.arange(512) // 64 % 2, 20, -20)
    Image.fromarray(ramp.astype(np.uint16)).save(saved := io.BytesIO(), "PNG")
    upload(viewer, ("deep.png", saved.getvalue()))
    wait_for_film(viewer, "deep.png")
    assert np.ptp(film_part(picture(viewer))[300]) <= 1
    for _ in range(3):
        narrowed = drag(viewer, -500, 0, start=(600, 300))
    assert np.ptp(film_part(narrowed)[300]) > 40


def test_the_heatmap_lies_where_the_analysis_puts_it(viewer, analyzer):
    analysis = analyzer.analyze(offline_example().path)
    name = viewer.locator(".finding[aria-selected=true]").get_attribute("data-finding")
    heated, outlined = film_part(picture(viewer)), film_part(after(viewer, "m", "m", "m"))
    plain = film_part(after(viewer, "h"))
    assert np.ptp(plain, axis=2).max() == 0
    x, y = analysis.findings[name].peak
    assert np.ptp(heated[int(y * heated.shape[0]), int(x * heated.shape[1])]) > 10
    cold = Image.fromarray(analysis.heatmaps.consensus(name)).resize(heated.shape[1::-1])
    assert np.abs(heated - outlined)[np.asarray(cold) < 0.2].max() <= 1

    def tint(*keys):
        return np.abs(film_part(after(viewer, *keys)) - outlined).max()

    usual = tint("m")
    assert tint("[", "[") < usual < tint("]", "]", "]", "]")


def test_a_pinch_zooms_and_leaves_the_greys_and_a_tablet_reaches_every_tool(new_page, server):
    page = open_analyse(new_page(1024, 768, has_touch=True), server)
    for name in ("Zoom in", "Zoom out", "Consensus", "Disagreement", "Members", "Grad-CAM++"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=0.99)
    page.get_by_role("button", name="window and level").tap()
    picture(page)
    greys, zoom = page.locator(".corner.bottom.left > div").all_text_contents()
    session = page.context.new_cdp_session(page)
    steps = {"touchStart": [[280], [300, 400]], "touchMove": [[300], [250, 450]]}
    for fingers in (0, 1):
        for kind, places in steps.items():
            points = [{"id": n, "x": x, "y": 300} for n, x in enumerate(places[fingers])]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator(".corner.bottom.left > div").last).not_to_have_text(zoom)
    expect(page.locator(".corner.bottom.left > div").first).to_have_text(greys)

    page.set_viewport_size({"width": 390, "height": 844})
    assert film_part(after(page, "=")).shape[1] > 340


def test_every_kind_of_map_can_be_shown(viewer):
    seen = [picture(viewer)]
    for kind in ("Disagreement", "Members", "Grad-CAM++"):
        viewer.get_by_role("button", name=kind).click()
        expect(viewer.get_by_role("button", name=kind)).to_have_attribute("aria-pressed", "true")
        expect(viewer.locator(".legend-bar")).to_be_visible(timeout=240_000)
        shown = picture(viewer)
        assert np.ptp(shown[..., :3], axis=2).max() > 0
        assert not any(np.array_equal(shown, each) for each in seen)
        seen.append(shown)


def test_one_cases_film_never_counts_as_painted_for_the_next(site, store, page):
    first, second = queue_up(store, 2)
    wait_for_case(open_reading(page, site), first)
    # No frame comes, as on a busy machine, so what was painted is still the first case's film.
    page.evaluate("() => { requestAnimationFrame = () => 1; }")
    press(page, "r Enter")
    page.locator(f".reading-page[data-case='{second}']").wait_for()
    assert page.locator(".pane.current .viewer.painted").count() == 0
