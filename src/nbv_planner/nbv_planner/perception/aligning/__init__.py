"""Aligning frames whose poses are not known at all, by shape, colour and empty space."""
