"""Pedestrian trajectories: reading measured files, and exporting simulated ones."""
