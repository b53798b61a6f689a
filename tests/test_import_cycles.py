"""import-linter checks the layers between packages; this checks for cycles between modules."""

import tomllib
from pathlib import Path

import grimp
import networkx


def test_module_import_graph_is_acyclic():
    """The graph includes imports inside functions and under TYPE_CHECKING."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    imports = grimp.build_graph(*project["tool"]["importlinter"]["root_packages"], cache_dir=None)
    graph = networkx.DiGraph(
        {module: imports.find_modules_directly_imported_by(module) for module in imports.modules}
    )
    assert graph.has_edge("actors.runtime.driver", "actors.job")
    assert next(networkx.simple_cycles(graph), None) is None
