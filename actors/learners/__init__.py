"""The learning rules of the motes."""
