"""Motes, their worlds, and the Ray actors that host them beside the network and the supervisor."""
