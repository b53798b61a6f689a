"""Hardware profiles and energy accounting."""
