"""Scanning or fusing into a folder: the settings, the run, and the files that it leaves."""
