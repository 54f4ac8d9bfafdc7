"""Methods of scoring views. `base` has the interface and `nbv_planner.methods` the names."""
