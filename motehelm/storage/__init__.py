"""Output directories, checkpoints and tables on disk."""
