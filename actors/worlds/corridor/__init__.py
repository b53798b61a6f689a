"""The pedestrian corridor as a world that motes sense."""
