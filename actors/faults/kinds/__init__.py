"""The fault kinds. Each is one class, with its settings and its effect."""
