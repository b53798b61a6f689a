"""The docs' commands and code run, and the references are complete.

Blocks marked `sh` or `python` run in the order of their page, and one with a title is saved as that
file. Commands that take minutes are marked `text`.
"""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import motehelm
from motehelm.cli.app import app
from motehelm.results.summary import flatten_summary
from motehelm.scenario.loader import RawScenario
from motehelm.scenario.validation import validate_scenario

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.M | re.S)
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_command(arguments):
    if arguments[0] == "make":
        subprocess.run([*arguments, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
    else:
        assert arguments[0] == "motehelm"
        assert not app(arguments[1:], standalone_mode=False)


@parametrize_pages
@pytest.mark.usefixtures("ray_running")
def test_commands_and_code_of_a_page_run(page):
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {"__name__": "__main__"}
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "toml":
            Path("snippet.toml").write_text(text)
            validate_scenario({"motes": {}} | RawScenario.load("snippet.toml").merge_settings())
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                run_command(shlex.split(line, comments=True))


@parametrize_pages
def test_links_of_a_page_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_scenario_reference_is_up_to_date():
    writer = runpy.run_path(str(ROOT / "docs" / "write_scenario_reference.py"))
    assert writer["format_page"]() == writer["PAGE_PATH"].read_text()


def test_references_document_every_field_and_column():
    short_settings = {"motes.rounds": 20, "control.episodes": 2, "control.eval_episodes": 2}
    fault_settings = short_settings | {
        "record.trace": True,
        "motes.watch_state": 0,
        "faults": [{"kind": "pause", "name": "NAME", "motes": [1]}, {"kind": "shove", "name": "S"}],
    }
    components = [
        ("coverage", "static", {"control.episodes": None, "control.trials_per_action": 1}),
        ("max-plus", "random", {"control.episodes": None}),
        ("optdrl", "planner", {}),
    ]
    runs = [
        ("collection", {"motes.rounds": 20, "motes.count": 9}),
        ("demo", fault_settings),
        (
            "sensed-corridor",
            short_settings | {"sensing.calibration_actions": 32, "control.max_actions": 2},
        ),
        *(
            (
                "demo",
                short_settings
                | {"motes.learner": learner, "control.method": method}
                | length_settings,
            )
            for learner, method, length_settings in components
        ),
    ]
    results = [motehelm.run(name, set=settings, placement="inline") for name, settings in runs]
    results.append(motehelm.sweep("room", set={"motes.rounds": 20}, seeds=2, placement="inline"))
    names = set()
    for result in results:
        names |= {name for name, _ in flatten_summary(result.summary)} | set(result.tables)
        names |= {name for table in result.tables for name in result.table(table).column_names}
    pages = ("results.md", "radio.md", "energy.md", "routing.md")
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    assert {name.rpartition(".")[2] for name in names} - set(re.findall(r"`(\w+)`", text)) == {
        "fault_S"
    }
