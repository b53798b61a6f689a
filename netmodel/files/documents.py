"""Selection of the parser for a file, by its content."""

from motehelm_core.delimited.table import Table
from motehelm_core.delimited.text import FilePath, read_text
from netmodel.files.cooja import CoojaSimulation, is_xml, parse_simulation
from netmodel.files.formats import parse_table
from netmodel.files.iotlab import parse_node_list


def read_document(path: FilePath) -> CoojaSimulation | Table:
    """Raise InputError if the file is invalid or its format is not read."""
    text = read_text(path)
    if is_xml(text):
        return parse_simulation(text)
    return parse_node_list(text) or parse_table(text)
