"""Plumbing that every part uses: array types, units, files and messages."""
