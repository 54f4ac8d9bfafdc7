"""Frames without poses: an object turned before a camera, or a camera carried round it."""
