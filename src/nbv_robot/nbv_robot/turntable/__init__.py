"""A turntable: what turns on it, about which axis, and its rig."""

from nbv_robot.turntable.rig import TABLE_SPEED, Table, TurntableRig

__all__ = ["TABLE_SPEED", "Table", "TurntableRig"]
