"""A mote's messaging: encoding, send policies and neighbour tables."""
