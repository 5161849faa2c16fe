"""The trace and the waterfall in a real browser: by mouse, by keyboard and by touch."""

import pytest

from support.live import until
from support.pages import colour, drag, drawn, on_canvas, place, scene, shown_until, shows
from support.signals import RATE
from support.station import CENTRE
from support.watching import FRAME, START_S, part

NOW_S = START_S + 8


@pytest.fixture
def watched(station):
    """Eight seconds of a carrier that is 80 dB over the noise in its bin, with a second lost."""
    carrier = part("cw", CENTRE + 125e3, 10, emission=1)
    station.frames(12, carrier, tones=[(125e3, -6)])
    station.sample += 4 * FRAME
    station.frames(16, carrier, tones=[(125e3, -6)])
    return station


def opened(page, station, address=""):
    page.goto(station.url + address)
    shown_until(page, NOW_S)


def width_hz(page):
    return scene(page)["highHz"] - scene(page)["lowHz"]


def test_the_cursor_reads_levels_and_the_colours_fit_a_strong_signal_or_are_set(watched, page):
    opened(page, watched)
    page.mouse.move(*place(page, CENTRE + 125e3, START_S + 2))
    shows(page, "#readout", "434.12")
    assert float(page.inner_text("#readout").split()[-2].replace("−", "-")) == pytest.approx(-6, abs=0.6)
    assert page.inner_text("[value=floor]").endswith(("−85.0", "−85.5", "−86.0"))
    page.mouse.move(*place(page, CENTRE, START_S + 3.5))
    shows(page, "#readout", "no data")
    assert colour(page, on_canvas(page, 82, 0)[0], place(page, 0, START_S + 3.5)[1]) == [255, 184, 77]

    assert int(page.input_value("#scale-high")) in (-6, -5)
    x, y = place(page, CENTRE + 125e3, START_S + 2)
    across = [colour(page, x + step, y) for step in range(-5, 6)]
    assert max(across, key=lambda rgb: rgb[1] - rgb[2])[2] < 170  # the signal is not white
    assert max(map(min, across)) > 200  # and its box is
    quiet = place(page, CENTRE - 2e5, START_S + 2)
    assert sum(colour(page, *quiet)) < 150
    page.fill("#scale-high", "-80")
    page.fill("#scale-low", "-110")
    page.keyboard.press("Enter")
    until(lambda: sum(colour(page, *quiet)) > 400)


def test_the_wheel_zooms_about_the_pointer_and_fit_undoes_both_zooms(watched, page):
    opened(page, watched)
    burst = place(page, CENTRE + 2e5, START_S + 2)
    page.mouse.move(*burst)
    page.keyboard.down("Shift")
    page.mouse.wheel(0, -300)
    until(lambda: scene(page)["spanS"] < 6)
    page.keyboard.up("Shift")
    page.mouse.wheel(0, -300)
    until(lambda: width_hz(page) < 0.6 * RATE)
    assert place(page, CENTRE + 2e5, START_S + 2) == pytest.approx(burst, abs=2)
    page.click("#zoom-fit")
    assert (scene(page)["spanS"], width_hz(page)) == (10, pytest.approx(RATE))
    until(lambda: page.mouse.dblclick(*place(page, CENTRE + 125e3, START_S + 2)) or width_hz(page) < 1e3)
    assert scene(page)["lowHz"] < CENTRE + 125e3 < scene(page)["highHz"]


def test_keys_work_after_a_toolbar_click_and_a_pause_loses_nothing(watched, page):
    opened(page, watched)
    page.click("#zoom-in")
    page.keyboard.press("Space")
    shows(page, "#pause", "Go live")
    assert width_hz(page) == pytest.approx(RATE / 1.6)
    page.keyboard.press("-")
    watched.frames(4)
    watched.status(lost=5)
    shows(page, "#lost", "5 S")
    assert (scene(page)["stopS"], width_hz(page)) == (pytest.approx(NOW_S, abs=0.1), pytest.approx(RATE))
    page.keyboard.press("Space")
    shown_until(page, NOW_S + 1)


def test_dragging_pans_without_movement_x_and_the_address_brings_the_view_back(watched, page):
    page.add_init_script("delete MouseEvent.prototype.movementX; delete MouseEvent.prototype.movementY")
    opened(page, watched, f"#pipeline=local&stream=s&band={CENTRE},{CENTRE + 2e5}&span=2&scale=nonsense")
    start = place(page, CENTRE + 1e5, NOW_S - 1.5)
    drag(page, start, stop := (start[0] - 200, start[1] - 100))
    assert place(page, CENTRE + 1e5, NOW_S - 1.5) == pytest.approx(stop, abs=2)
    page.click("tbody >> text=cw")
    page.wait_for_url("**emitter=*")
    before = scene(page)
    page.reload()
    shows(page, "#detail-title", "Emitter 1")
    assert scene(page) == before


def test_every_tag_in_a_crowd_picks_its_own_emitter(station, page):
    for group in range(3):
        centres_hz = [CENTRE - 4.5e5 + step * 1.1e5 + group * 3.5e4 for step in range(8)]
        station.frames(4, *(part("fm", each, 3e3, emission=int(each)) for each in centres_hz))
        station.frames(1, *(part("cw", each + 2e4, 10, stop=50_000) for each in centres_hz))
        station.frames(3)
    page.goto(station.url)
    shown_until(page, START_S + 6)
    tags = until(lambda: len(found := drawn(page, "tags")) >= 24 and found)
    middles = [((tag["left"] + tag["right"]) / 2, tag["bottom"] - 2) for tag in tags]
    assert any(  # some lie over a smaller box
        box["left"] - 3 < x < box["right"] + 3 and box["top"] - 3 < y < box["bottom"] + 3
        for box in drawn(page, "boxes")
        for x, y in middles
    )
    left, top = on_canvas(page, 0, 0)
    for tag, (x, y) in zip(tags, middles, strict=True):
        page.mouse.click(left + x, top + y)
        assert page.inner_text("#detail-title") == f"Emitter {tag['emitter']['id']}"


@pytest.mark.parametrize("zoomed", [False, True])
def test_a_retune_shows_the_new_band_at_once(watched, page, zoomed):
    opened(page, watched, f"#band={CENTRE},{CENTRE + 1e5}" * zoomed)
    watched.retune(868e6)
    watched.frames(4)
    until(lambda: scene(page)["lowHz"] > 867e6)
    assert width_hz(page) == pytest.approx(RATE)
    until(lambda: page.mouse.move(*place(page, 868.1e6, NOW_S + 0.5)) or "dBFS" in page.inner_text("#readout"))


def test_a_typed_time_goes_to_the_past_with_its_occupancy_and_back_returns(watched, page):
    watched.end()
    watched.paused_s = 3 * 86_400
    watched.frames(1)
    opened(page, watched)
    page.fill("#time", "2027-01-15 08:00:04")
    page.keyboard.press("Enter")
    until(lambda: drawn(page, "boxes") and drawn(page, "alerts"))
    assert scene(page)["stopS"] == START_S + 9
    page.click("[value=occupancy]")
    page.mouse.move(*place(page, CENTRE + 125e3, START_S + 2))
    shows(page, "[value=occupancy]", "%")
    page.go_back()
    shows(page, "#pause", "Pause")


def test_back_restores_at_once_the_view_as_it_stood_just_before_a_jump(watched, page):
    opened(page, watched)
    restored = page.evaluate("""async () => {
        const { change, view } = await import("./static/state/view.js");
        change({ filter: "before" });
        change({ filter: "after" }, { jump: true });
        history.back();
        return new Promise((resolve) => addEventListener("popstate", () => resolve(view.filter)));
    }""")
    assert restored == "before"


def test_on_a_phone_fingers_pinch_and_scroll_and_details_come_into_view(watched, phone):
    opened(phone, watched)
    assert phone.locator(".bar *").evaluate_all("(all) => all.every((e) => e.getBoundingClientRect().right <= 390)")
    touch = phone.context.new_cdp_session(phone)

    def move_fingers(*steps):
        kinds = ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"]
        for kind, points in zip(kinds, [*steps, []], strict=True):
            fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    x, y = place(phone, CENTRE, START_S + 2)
    move_fingers(*([(x - reach, y), (x + reach, y)] for reach in (30, 50, 70, 90)))
    until(lambda: width_hz(phone) < 0.5 * RATE)
    phone.touchscreen.tap(*place(phone, CENTRE + 125e3, START_S + 6))
    shows(phone, "#detail-title", "Emitter 1")
    until(lambda: phone.locator("#facts").bounding_box()["y"] < 700)
    phone.evaluate("scrollTo(0, 0)")
    move_fingers(*([(x, y - step)] for step in (0, 30, 60, 90)))
    until(lambda: phone.evaluate("scrollY") > 30)
    shows(phone, "#pause", "Pause")
