"""The command line: argument parsing and terminal output."""
