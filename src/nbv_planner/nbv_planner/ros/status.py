"""Errors as `nbv_msgs/Status`, and back."""

from nbv_msgs.msg import Status

from nbv_planner.errors import Cancelled, InputError, MoveError, NbvError

_CORE_ERRORS = {"CANCELLED": Cancelled, "BAD_INPUT": InputError, "MOVE_FAILED": MoveError}


class StatusError(NbvError):
    """A failure that has a named code in `Status`."""

    def __init__(self, fault: str, message: str) -> None:
        super().__init__(message)
        self.fault = fault


def status_of(error: Exception | None) -> Status:
    if error is None:
        return Status(code=Status.OK, name="OK")
    by_class = (name for name, kind in _CORE_ERRORS.items() if isinstance(error, kind))
    name = str(getattr(error, "fault", None) or next(by_class, "FAILED")).upper()
    return Status(code=getattr(Status, name), name=name, message=str(error))


def raise_for(status: Status) -> None:
    """Raise the error that another node reported, if any."""
    if status.name in _CORE_ERRORS:
        raise _CORE_ERRORS[status.name](status.message)
    if status.code != Status.OK:
        raise StatusError(status.name, status.message)
