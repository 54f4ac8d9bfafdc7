"""Plumbing that every part uses: array types, units, files and messages."""

from nbv_planner.common.kernel_cache import ensure_kernel_cache

ensure_kernel_cache()  # every module with a kernel imports this package first
