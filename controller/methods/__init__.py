"""Action selection: the three methods of Klein, Bourjot and Chevrier, and a planner."""
