"""Evidence about the surface not yet seen, as the networks read it."""
