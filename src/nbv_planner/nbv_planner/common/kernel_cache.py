"""Where Numba keeps the kernels that it has compiled."""

import os
import sys
import tempfile
from pathlib import Path


def ensure_kernel_cache() -> None:
    """Numba refuses to define a cached kernel if it can write neither beside it nor at home."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")
    beside = Path(__file__).with_name("__pycache__")
    if "NUMBA_CACHE_DIR" in os.environ or _is_writable(beside) or _is_writable(home):
        return
    cache = Path(tempfile.gettempdir(), f"nbv-kernels-{os.getuid()}")
    cache.mkdir(0o700, exist_ok=True)
    is_private = cache.lstat().st_uid == os.getuid() and not cache.lstat().st_mode & 0o022
    os.environ["NUMBA_CACHE_DIR"] = str(cache) if is_private else tempfile.mkdtemp()
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
