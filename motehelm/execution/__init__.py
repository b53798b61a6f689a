"""Run the stages of a scenario: once with checkpoints, or for many seeds in batches."""
