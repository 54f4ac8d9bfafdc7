"""Every error that nbv raises on purpose."""


class NbvError(Exception):
    """Root of nbv's errors. The message names the cause in one line."""


class InputError(NbvError, ValueError):
    """A file, frame or setting that cannot be used."""


class MoveError(NbvError):
    """A rig could not take its camera to a view. Another view may still work."""


class Cancelled(NbvError):
    """The user stopped the work."""
