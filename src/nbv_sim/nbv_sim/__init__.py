"""The embedded simulator: objects, a depth camera and rigs."""
