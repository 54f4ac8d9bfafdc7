"""Long work says how far it has got. Nothing is shown unless a program listens."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Stage = AbstractContextManager[Callable[[], None]]  # yields a function that counts one step
Listener = Callable[[str, int | None], Stage]

LOADING = "Loading the planner (the first run after installing also compiles it)"

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def stage(title: str, steps: int | None = None) -> Stage:
    listener = _listener.get()
    return listener(title, steps) if listener else nullcontext(lambda: None)


def counted[T](items: Collection[T], title: str) -> Iterator[T]:
    """The items, as the steps of one stage."""
    with stage(title, len(items)) as advance:
        for item in items:
            yield item
            advance()


@contextmanager
def shown_by(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
