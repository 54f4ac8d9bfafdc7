"""The `nbv` command and its reports."""
