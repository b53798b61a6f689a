"""The physical layer: one transmission and its errors."""
