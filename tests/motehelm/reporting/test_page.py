"""The report in Chromium. Any console message, script error or request fails a test."""

import pytest
from playwright.sync_api import expect

import motehelm
from motehelm.reporting.sections.policy import format_behaviour

pytestmark = pytest.mark.browser

MARKUP_STRINGS = [
    "</script><img/src=x/onerror=alert(1)>",
    "$\\broken{$",
    "'&amp;<!--",
    "灯${css}",
    "_",
]
BRIGHT_RGB = [255, 233, 163]
WAIT_FOR_CANVAS_CHANGE = """async (canvas, previousImage) => {
    for (let frameCount = 0; canvas.toDataURL() === previousImage; frameCount++) {
        if (frameCount > 1000) throw new Error("the canvas never changed");
        await new Promise(requestAnimationFrame);
    }
}"""


@pytest.fixture(scope="module")
def markup_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("markup")
    rows = [f"{name},{3 * index},{4 * (index % 2)}" for index, name in enumerate(MARKUP_STRINGS)]
    (directory / "motes.csv").write_text("\n".join(["id,x,y", *rows]), encoding="utf-8")
    scenario = directory / "<i>$title&amp;.toml"
    scenario.write_text(
        """
        motes = { positions = "motes.csv", rounds = 100 }
        control = { episodes = 4, eval_episodes = 2, max_actions = 3 }
        faults = [
            { kind = "crash", at = 50, until = 60 },
            { kind = "partition", motes = ["_"], at = 10, until = 20 },
        ]
        """
    )
    return motehelm.run(scenario, placement="inline", out=directory / "run")


@pytest.fixture(scope="module")
def page(open_report, markup_run):
    return open_report(markup_run)


def get_canvas_image(player):
    return player.locator("> canvas").evaluate("canvas => canvas.toDataURL()")


def count_pixels(player, colour):
    return player.locator("> canvas").evaluate(
        """(canvas, [r, g, b]) => {
            const context = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            context.drawImage(canvas, 0, 0);
            const { data } = context.getImageData(0, 0, canvas.width, canvas.height);
            const isMatch = (red, i) => i % 4 == 0 && red == r && data[i + 1] == g && data[i + 2] == b;
            return data.filter(isMatch).length;
        }""",
        colour,
    )


@pytest.mark.parametrize("name", ["floor", "corridor"])
def test_seeking_and_playback_change_the_canvas(page, name):
    player = page.locator(f"#{name}")
    slider = player.get_by_label("Time")
    slider.fill(slider.get_attribute("max"))
    last_image = get_canvas_image(player)
    slider.fill("0")
    first_image = get_canvas_image(player)
    assert first_image != last_image

    player.get_by_role("button", name="Play").click()
    player.locator("> canvas").evaluate(WAIT_FOR_CANVAS_CHANGE, first_image)

    slider.fill(str(int(slider.get_attribute("max")) - 1))
    player.get_by_role("button", name="Play").click()
    expect(slider).to_have_value(slider.get_attribute("max"), timeout=30_000)
    expect(player.locator(".play-button")).to_have_text("Play")
    assert get_canvas_image(player) == last_image


def test_floor_has_no_bright_cell_while_all_motes_are_down(page):
    floor = page.locator("#floor")
    floor.get_by_label("Time").fill("49")
    assert count_pixels(floor, BRIGHT_RGB) > 0
    floor.get_by_label("Time").fill("55")
    expect(floor.locator("output")).to_have_text("Round 55 · lamp off: 5 · down: 5")
    assert count_pixels(floor, BRIGHT_RGB) == 0


def test_floor_zoom_and_link_toggle_change_the_canvas(page):
    floor = page.locator("#floor")
    floor.get_by_label("Time").fill("15")
    initial_image = get_canvas_image(floor)
    floor.locator("> canvas").dblclick()
    assert get_canvas_image(floor) != initial_image
    floor.get_by_role("button", name="Reset view").click()
    assert get_canvas_image(floor) == initial_image
    floor.get_by_label("Links").uncheck()
    assert get_canvas_image(floor) != initial_image
    floor.get_by_label("Links").check()


def test_clicking_an_action_shows_its_last_step(page, markup_run):
    corridor, steps = page.locator("#corridor"), markup_run.table("steps").to_pylist()
    episode = int(corridor.get_by_label("Episode").input_value().split()[1].rstrip(":"))
    step_count = 0
    for index, row in enumerate(row for row in steps if row["episode"] == episode):
        step_count += row["walker_steps"] // markup_run.scenario["corridor"]["walkers"]
        corridor.locator(".action-list button").nth(index).click()
        caption = corridor.locator("output").text_content()
        assert caption.startswith(f"Step {step_count:,} · action {index + 1}: cm=")
        outcome = format_behaviour(["lines", "blocks"], [row["true_lines"], row["true_blocks"]])
        assert caption.endswith(f"→ {outcome}")
    assert step_count
    corridor.get_by_label("Time").fill("1")
    expect(corridor.locator("output")).to_contain_text("in progress")
    expect(corridor.locator("[aria-current]")).to_contain_text("1. cm=")


def test_corridor_switches_episode(page):
    corridor, images = page.locator("#corridor"), set()
    for index in (1, 0):
        corridor.get_by_label("Episode").select_option(index=index)
        images.add(get_canvas_image(corridor))
    assert len(images) == 2


def test_scenario_name_and_mote_ids_are_escaped(page):
    assert page.title() == "<i>$title&amp; · motehelm"
    expect(page.locator("h1")).to_have_text("<i>$title&amp;")
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    chart_texts = page.locator("[data-chart=energy-by-mote] text").all_text_contents()
    assert set(MARKUP_STRINGS[1:]) <= set(chart_texts)
    tooltips = page.locator("#floor > canvas").evaluate(
        """canvas => {
            const texts = new Set();
            for (let offsetX = 0; offsetX < canvas.width; offsetX += 10)
                for (let offsetY = 0; offsetY < canvas.height; offsetY += 10) {
                    canvas.onpointermove({ offsetX, offsetY });
                    const tooltip = document.querySelector(".tooltip");
                    if (!tooltip.hidden) texts.add(tooltip.textContent);
                }
            return [...texts];
        }"""
    )
    assert sorted(text.rpartition(": ")[0] for text in tooltips) == sorted(MARKUP_STRINGS)


def test_content_security_policy_blocks_an_injected_script(page):
    page.evaluate(
        """document.body.append(
            Object.assign(document.createElement("script"), { text: "window.hasRun = true" }))"""
    )
    assert page.evaluate("window.hasRun") is None
    assert "Content Security Policy" in page.unexpected_events.pop().text


@pytest.mark.parametrize(
    ("link_text", "signature"), [("Save as SVG", b"<?xml"), ("Save as PNG", b"\x89PNG")]
)
def test_figure_can_be_downloaded(page, tmp_path, link_text, signature):
    with page.expect_download() as download:
        page.get_by_role("link", name=link_text).first.click()
    download.value.save_as(tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes().startswith(signature)


def test_sweep_settings_are_escaped(open_report, tmp_path):
    class LabelledLearner(motehelm.Learner):
        label = ""

        def act(self, mote):
            return 0

    study = motehelm.sweep(
        "room",
        seeds=1,
        set={"motes.learner": LabelledLearner, "motes.rounds": 2},
        vary={"motes.options.label": [*MARKUP_STRINGS, "__proto__"]},
        metrics=["motes.greedy_reward"],
        placement="inline",
        out=tmp_path,
    )
    page = open_report(study)
    page.get_by_role("radio").nth(1).check()
    expected = [*MARKUP_STRINGS, "__proto__"]
    assert page.locator("[data-comparison] td:nth-child(2)").all_text_contents() == expected
    assert set(expected[1:]) <= set(page.locator("[data-chart=learning] text").all_text_contents())
    assert page.locator("img").count() == 0
