"""The network model: topology and its file readers, loss, contention, energy and link faults."""
