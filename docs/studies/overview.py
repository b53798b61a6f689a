"""Draw docs/images/overview.png from two real runs: python docs/studies/overview.py"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import motehelm
from controller.corridor.group_detection import LINE
from motehelm.reporting.animations.corridor import describe_corridor, encode_frames
from motehelm.reporting.animations.floor import build_floor_animation
from motehelm.reporting.animations.static_figures import (
    build_legend_options,
    draw_corridor_row,
    draw_floor,
)
from motehelm.reporting.style import create_figure, save_figure
from motehelm.scenario.validation import validate_scenario
from motehelm.trajectories.evaluation_episodes import EvaluationEpisodes

IMAGE_PATH = Path(__file__).parents[1] / "images" / "overview.png"


def main(output_directory: Path) -> None:
    motes = motehelm.run("building", placement="inline", out=output_directory / "building")
    short = {"control.episodes": 600, "control.eval_episodes": 40}
    crowd = motehelm.run(
        "corridor-1", set=short, placement="inline", out=output_directory / "corridor"
    )

    episodes = EvaluationEpisodes(crowd)
    (successes,) = episodes.outcomes["success"].to_numpy().nonzero()
    replays = (episodes.replay_episode(int(episode), frame_interval=100) for episode in successes)
    longest_lines = max(replays, key=lambda replay: (replay.kind[-1] == LINE).sum())

    figure = create_figure(10, 3.15)
    left, right = figure.subplots(1, 2, width_ratios=[1, 2.8], gridspec_kw={"wspace": 0.04})
    floor = build_floor_animation(motes, validate_scenario(motes.scenario)).data
    settings = episodes.corridor.settings
    corridor = describe_corridor(settings, np.empty((0, 2)))
    corridor["episodes"] = [encode_frames(longest_lines, settings)]
    draw_floor(left, floor, width_in=2.6)
    draw_corridor_row(right, corridor, row=0)
    left.set_title("Motes learn to light a floor", fontsize=11)
    right.set_title("A supervisor steers a crowd into two lines and a block", fontsize=11)
    for axes, data, column_count in ((left, floor, 3), (right, corridor, 4)):
        axes.legend(
            **build_legend_options(data, column_count), loc="upper center", bbox_to_anchor=(0.5, 0)
        )
        axes.set_anchor("N")
    save_figure(figure, output_directory / "full-colour.png", dpi=160)
    picture = Image.open(output_directory / "full-colour.png").convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(IMAGE_PATH, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as runs:
        main(Path(runs))
