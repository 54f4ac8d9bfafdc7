"""Closed-loop comparison of methods."""
