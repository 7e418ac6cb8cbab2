"""The interfaces of the two pure-Python classes."""
