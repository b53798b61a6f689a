import json
import os
import shutil
from html.parser import HTMLParser

import pytest
from playwright.sync_api import sync_playwright

import motehelm


class ParsedReport(HTMLParser):
    """Writes the report of a directory, and collects its text, charts and animation data."""

    def __init__(self, directory, **options):
        super().__init__()
        self.text, self.chart_names, self.animations = "", [], {}
        self.feed(motehelm.report(directory, **options).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attribute_pairs):
        attributes = dict(attribute_pairs)
        if "download" in attributes:
            self.chart_names.append(attributes["download"].removesuffix(".svg"))
        if "data-animation" in attributes:
            self.animations[attributes["id"]] = json.loads(attributes["data-animation"])

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data + " "


@pytest.fixture(scope="session")
def parse_report():
    return ParsedReport


@pytest.fixture(scope="session")
def run_inline(tmp_path_factory):
    def run_scenario(**scenario):
        return motehelm.run(scenario, placement="inline", out=tmp_path_factory.mktemp("run"))

    return run_scenario


@pytest.fixture
def short_control():
    """The `[control]` settings of a short run without learning."""
    return {"method": "random", "eval_episodes": 2, "max_actions": 3}


@pytest.fixture(scope="session")
def faulty_run(run_inline):
    """Every battery is depleted except that of mote 2, which used no energy while crashed."""
    return run_inline(
        motes={"rounds": 40},
        network={"battery_j": 4.5},
        faults=[
            {"kind": "crash", "motes": [2], "at": 5, "until": 15},
            {"kind": "partition", "motes": [3, 4], "at": 10, "until": 20},
        ],
    )


@pytest.fixture(scope="session")
def metric_study(tmp_path_factory):
    """Six variants, with a metric of each kind. The first variant has no value of `sparse`."""

    def compute_sparse_value(run):
        settings = run.scenario
        is_first = settings["network"]["loss"] == 0 and settings["motes"]["learner"] == "dvf"
        is_missing = is_first or (run["seed"] == 1 and settings["network"]["loss"] == 0.3)
        return None if is_missing else 2472 + run["network"]["energy_j"]["bytes"]

    return motehelm.sweep(
        "room",
        seeds=4,
        vary={"motes.learner": ["dvf", "optdrl"], "network.loss": [0, 0.3, 0.6]},
        set={"motes.rounds": 30, "motes.greedy_rounds": 2},
        metrics=[
            "network.energy_j.bytes",
            {
                "sparse": compute_sparse_value,
                "is high": lambda run: run["motes"]["greedy_reward"] > 2.5,
            },
        ],
        placement="inline",
        out=tmp_path_factory.mktemp("sweep"),
    )


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    if not (executable := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium was not found on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable,
            chromium_sandbox=os.geteuid() != 0,
            args=["--disable-background-networking"],
        )


@pytest.fixture(scope="module")
def open_report(browser):
    """Returns the drawn report of a result. Any console message, error or request fails the module."""
    unexpected_events = []

    def open_page(result, **context_options):
        page = browser.new_context(offline=True, **context_options).new_page()
        for event_name in ("console", "pageerror", "dialog"):
            page.on(event_name, lambda event: unexpected_events.append(event))
        page.on(
            "request",
            lambda request: (
                request.is_navigation_request() or unexpected_events.append(request.url)
            ),
        )
        page.unexpected_events = unexpected_events
        page.goto(motehelm.report(result.folder).as_uri())
        page.locator("body[aria-busy=false]").wait_for(timeout=120_000)
        return page

    yield open_page
    assert not unexpected_events
