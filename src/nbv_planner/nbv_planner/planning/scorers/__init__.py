"""Methods of scoring views. `base` has the interface, and `planning.methods` the names."""
