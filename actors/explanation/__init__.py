"""Replays a mote job and records what one mote did and why, for `explain`."""
