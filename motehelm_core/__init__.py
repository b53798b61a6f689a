"""What every layer needs. This package imports no other package of the project."""
