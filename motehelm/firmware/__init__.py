"""Learned policies as C99 headers, for a mote's firmware."""
