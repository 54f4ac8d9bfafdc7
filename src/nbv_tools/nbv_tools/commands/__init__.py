"""One file for each `nbv` command. Heavy imports are made late, so that --help is quick."""
