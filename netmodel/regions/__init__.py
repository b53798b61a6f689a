"""The partition of a network into regions, and the exchange of data across their boundaries."""
