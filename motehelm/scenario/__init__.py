"""Load, validate and resolve a scenario."""
