"""A facility with a real floor plan, whose walkers JuPedSim simulates."""
