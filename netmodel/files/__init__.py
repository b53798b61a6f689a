"""Readers of the position and link files that other tools and testbeds write."""

from netmodel.files.links import LinksFile, read_links
from netmodel.files.positions import PositionsFile, read_positions

__all__ = ["LinksFile", "PositionsFile", "read_links", "read_positions"]
