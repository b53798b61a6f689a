"""The round loop of a mote network, and the job that runs it."""
