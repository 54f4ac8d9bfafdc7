"""From an estimate to a 3D model. Importing the modules here loads Open3D."""
