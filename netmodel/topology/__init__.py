"""Mote positions, link models and the link graph."""
