"""The pedestrian corridor of Klein, Bourjot and Chevrier."""
