"""Delivery over more than one hop."""
