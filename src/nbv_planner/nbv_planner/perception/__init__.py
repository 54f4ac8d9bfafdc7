"""From raw frames to readings of the object."""
