"""Load and check users' classes."""
