"""The result types that commands return, with their statistics and formatting."""
