"""Where Numba keeps the kernels that it has compiled."""

import os
import sys
import tempfile
from pathlib import Path


def ensure_kernel_cache() -> None:
    """Numba refuses to define a cached kernel if it can write neither beside it nor at home."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")
    existing = next(folder for folder in (home, *home.parents) if os.path.exists(folder))
    writable = (os.access(folder, os.W_OK) for folder in (Path(__file__).parent, existing))
    if "NUMBA_CACHE_DIR" in os.environ or any(writable):
        return
    cache = Path(tempfile.gettempdir(), f"nbv-kernels-{os.getuid()}")
    cache.mkdir(0o700, exist_ok=True)
    is_private = cache.lstat().st_uid == os.getuid() and not cache.lstat().st_mode & 0o022
    os.environ["NUMBA_CACHE_DIR"] = str(cache) if is_private else tempfile.mkdtemp()
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()
