"""Calls between actors over direct, authenticated TCP connections."""
