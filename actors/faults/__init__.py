"""Modelled faults, which are part of the experiment and are determined by its seed."""
