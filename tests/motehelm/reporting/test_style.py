import subprocess
import sys

import pytest

from motehelm.reporting import style
from motehelm.reporting.figure_files import FIGURE_FORMATS


@pytest.mark.parametrize("figure_format", FIGURE_FORMATS)
def test_rendering_is_deterministic(figure_format):
    def render_sample_figure():
        figure = style.create_figure(2, 1)
        figure.subplots().set_xlabel(style.escape_mathtext("$\\broken{$ 灯 \0"))
        return style.render_figure(figure, figure_format)

    assert render_sample_figure() == render_sample_figure()


def test_style_imports_neither_pyplot_nor_the_report_writer():
    code = "import sys, motehelm.reporting.style; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib.pyplot", "motehelm.reporting.writer", "ray"} & set(modules)
