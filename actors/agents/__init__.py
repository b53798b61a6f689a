"""Motes whose decisions come from an outside algorithm, which steps their simulation."""
