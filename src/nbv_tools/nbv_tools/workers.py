"""Run one function over many items, on local cores or on a Ray cluster."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from nbv_planner.errors import InputError, NbvError

RAY_TASKS_IN_FLIGHT = 1024
RAY_RETRIES = 5


def map_items[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int = 0, ray: str | None = None
) -> Iterator[tuple[Item, Result | NbvError]]:
    """Each item with its result or its error, as they finish. `jobs` 0 is every core."""
    if not items:
        return iter(())
    guarded = partial(_guarded, work)
    return _on_ray(guarded, items, ray) if ray else _on_cores(guarded, items, jobs)


def _guarded[Item, Result](
    work: Callable[[Item], Result], item: Item
) -> tuple[Item, Result | NbvError]:
    try:
        return item, work(item)
    except NbvError as error:
        return item, error


def _on_cores[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Iterator[Result]:
    from joblib import Parallel, cpu_count, delayed

    workers = min(jobs or cpu_count(), len(items))
    yield from Parallel(workers, return_as="generator_unordered")(map(delayed(work), items))


def _on_ray[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], address: str
) -> Iterator[Result]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray needs Ray: install nbv's `cluster` extra") from error
    if not ray.is_initialized():
        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot reach the Ray cluster at {address}: {error}") from error
    task: Any = ray.remote(max_retries=RAY_RETRIES, num_cpus=1)(lambda item: work(item))
    waiting = list(reversed(items))
    running: list[Any] = []
    while waiting or running:
        while waiting and len(running) < RAY_TASKS_IN_FLIGHT:
            running.append(task.remote(waiting.pop()))
        finished, running = ray.wait(running)
        yield ray.get(finished[0])
