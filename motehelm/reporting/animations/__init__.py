"""The data of the report's animations, and a static figure of each."""
