"""In Chromium, what the page of a run shows equals the run's tables."""

import io

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

import motehelm
from motehelm.reporting.animations.floor_status import CUT, LINK_STYLES
from motehelm.results.formatting import format_value

pytestmark = pytest.mark.browser

# For each rendered mark: its data row, and its centre and size in the viewport.
LIST_MARKS = """elements => elements.map(element => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return { row: element.__data__.datum, x: x + width / 2, y: y + height / 2, width, height };
})"""


@pytest.fixture(scope="module")
def run(run_inline):
    return run_inline(
        motes={"rounds": 40},
        network={"loss": 0.2},
        record={"actions_every": 10},
        faults=[
            {"name": "brief", "kind": "crash", "motes": [2], "at": 12, "until": 15},
            {"name": "sleep", "kind": "pause", "motes": [4], "at": 20},
            {"name": "wall", "kind": "partition", "motes": [3], "at": 25},
        ],
    )


@pytest.fixture(scope="module")
def page(open_report, run):
    return open_report(run)


@pytest.fixture(scope="module")
def phone_page(open_report, run):
    viewport = {"width": 390, "height": 800}
    return open_report(run, viewport=viewport, has_touch=True, color_scheme="dark")


def list_marks(page, chart_name, mark_type):
    panel = page.locator(f"[data-chart={chart_name}] .panel").first
    panel.scroll_into_view_if_needed()
    return panel.locator(f".role-mark.mark-{mark_type} > *").evaluate_all(LIST_MARKS)


def read_tooltip(page, mark):
    page.mouse.move(mark["x"], mark["y"])
    return page.locator(".tooltip:visible").text_content()


def get_floor_image(page):
    return page.locator("#floor > canvas").evaluate("canvas => canvas.toDataURL()")


def test_learning_chart_has_the_recorded_rewards(page, run):
    rewards = run.table("rounds")["reward"].to_pylist()
    *points, greedy_point = list_marks(page, "learning", "symbol")
    assert np.corrcoef([point["y"] for point in points], rewards)[0, 1] == pytest.approx(-1)
    for round_index in (0, 17, 38):
        reward = format_value(rewards[round_index])
        expected = f"reward\nround: {round_index}\nteam reward per round: {reward}"
        assert read_tooltip(page, points[round_index]) == expected
    greedy_reward = format_value(run["motes"]["greedy_reward"])
    assert read_tooltip(page, greedy_point) == f"greedy evaluation: {greedy_reward}"


def test_bars_have_the_recorded_energy_and_deliveries(page, run):
    motes = run.table("motes")
    energy_j, bars = (
        np.add(motes["radio_j"], motes["cpu_j"]),
        list_marks(page, "energy-by-mote", "rect"),
    )
    heights_px = np.reshape([bar["height"] for bar in bars], (5, -1)).sum(axis=1)
    assert heights_px / heights_px[0] == pytest.approx(energy_j / energy_j[0], rel=0.01)
    tooltip = read_tooltip(page, max(bars[-len(bars) // 5 :], key=lambda bar: bar["height"]))
    assert tooltip.startswith(f"mote 5\nenergy (J): {format_value(energy_j[4])}\n")

    counts = {"delivered": run["network"]["delivered"]} | run["network"]["dropped"]
    tooltips = [read_tooltip(page, bar) for bar in list_marks(page, "fates", "rect")]
    assert {text.partition(" (")[0] for text in tooltips} == {
        f"{name.replace('_', ' ')}\ndeliveries: {count:,}"
        for name, count in counts.items()
        if count
    }


def test_arrow_keys_step_through_a_charts_values(page):
    page.locator("[data-chart=measures] .panel").first.focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator(".tooltip")).to_contain_text("round: 1\nbright cells: ")


def test_fault_button_seeks_to_the_fault(page):
    floor = page.locator("#floor")
    expect(floor.locator("li").first).to_have_text("brief from round 12 to 14, on 1 mote: 2")
    floor.get_by_role("button", name="brief").click()
    caption = floor.locator("output").text_content()
    assert caption.startswith("Round 12, ")
    assert caption.endswith("down: 1")


def crop_floor(png):
    """The floor's cells as a 100 × 100 RGB array, and whether each block of them has a fault's colour."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)
    is_cell = np.isin(pixels @ [1 << 16, 1 << 8, 1], [0xFFE9A3, 0x232B3A])
    rows, columns = (np.flatnonzero(is_cell.mean(axis) > 0.2) for axis in (1, 0))
    pixels = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    is_fault = np.abs(pixels - ImageColor.getrgb(LINK_STYLES[CUT]["outline"])).max(axis=2) < 70
    cell_indices = np.column_stack(is_fault.nonzero()) * 10 // is_fault.shape
    probes = ((np.arange(10) + 0.15) * len(pixels) / 10).astype(int)
    return pixels[probes][:, probes, 0] > 128, set(map(tuple, cell_indices.tolist()))


def test_saved_floor_equals_the_page(page, run, tmp_path):
    floor = page.locator("#floor")
    slider = floor.get_by_label("Time")
    slider.fill(slider.get_attribute("max"))
    page_is_bright, page_fault_cells = crop_floor(floor.locator("> canvas").screenshot())
    path = motehelm.save_figure(run, "floor", tmp_path / "floor.png", width_in=4)
    file_is_bright, file_fault_cells = crop_floor(path.read_bytes())
    assert np.array_equal(file_is_bright, page_is_bright)
    assert (
        len(file_fault_cells & page_fault_cells)
        > 0.75 * len(file_fault_cells | page_fault_cells)
        > 5
    )

    # matplotlib writes each text as a comment.
    svg = motehelm.save_figure(run, "floor", tmp_path / "floor.svg").read_text(encoding="utf-8")
    legend = floor.locator(".legend span").all_text_contents()
    assert {"down", "link cut"} <= set(legend)
    for text in (floor.locator("output").text_content(), *legend):
        assert f"<!-- {text} -->" in svg


@pytest.mark.parametrize("is_sweep", [False, True])
def test_text_keeps_its_size_and_fits_on_a_phone(phone_page, open_report, tmp_path, is_sweep):
    if is_sweep:
        study = motehelm.sweep(
            "room",
            seeds=2,
            vary={"faults": [[], [{"kind": "crash", "motes": [2], "at": 1, "until": 2}]]},
            set={"motes.rounds": 3, "motes.greedy_rounds": 2},
            metrics=["motes.reward_total"],
            placement="inline",
            out=tmp_path / "sweep",
        )
        phone_page = open_report(study, viewport=phone_page.viewport_size)
    assert phone_page.evaluate("document.documentElement.scrollWidth") <= 390
    assert not phone_page.locator(".panel text").evaluate_all(
        """texts => texts.filter(text => {
            const [box, svg] = [text, text.ownerSVGElement].map(item => item.getBoundingClientRect());
            const sizePx = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(
                text.getScreenCTM().a, text.getScreenCTM().b);
            const isClipped = box.left < svg.left - 2 || box.right > svg.right + 2;
            return text.textContent && text.getAttribute("opacity") != 0 && (sizePx < 11 || isClipped);
        }).map(text => text.textContent)"""
    )


def test_charts_follow_the_width_of_the_window(page):
    svg = page.locator("[data-chart=learning] svg")
    page.set_viewport_size({"width": 600, "height": 720})
    expect(svg).to_have_attribute("width", "530", timeout=60_000)


def test_dark_colour_scheme_has_light_text_on_a_dark_page(phone_page):
    def read_brightness(selector, name):
        colour = phone_page.locator(selector).first.evaluate(
            f"item => getComputedStyle(item).{name}"
        )
        return np.mean(ImageColor.getrgb(colour.replace("currentcolor", "black")))

    assert read_brightness("article", "backgroundColor") < 50
    assert read_brightness("h3", "color") > 200
    assert read_brightness(".panel text", "fill") > 200


def test_zoomed_floor_pans_by_touch_and_keyboard(phone_page):
    canvas = phone_page.locator("#floor > canvas")
    canvas.focus()
    phone_page.keyboard.press("+")
    zoomed_image = get_floor_image(phone_page)
    phone_page.keyboard.press("ArrowRight")
    panned_image = get_floor_image(phone_page)
    assert panned_image != zoomed_image

    # A swipe of one arrow key's distance, in the other direction, restores the view.
    box, session = canvas.bounding_box(), phone_page.context.new_cdp_session(phone_page)
    for event_type, offset_px in (("touchStart", 0), ("touchMove", 30), ("touchMove", 60)):
        point = {"x": round(box["x"]) + 100 + offset_px, "y": round(box["y"]) + 100}
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [point]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert get_floor_image(phone_page) == zoomed_image
