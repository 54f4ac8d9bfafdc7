"""From meshes to weights: datasets, training and calibration."""
