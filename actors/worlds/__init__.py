"""What motes sense and act on."""
