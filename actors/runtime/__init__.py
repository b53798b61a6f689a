"""Start, monitor and recover Ray actors. No other package imports Ray."""
