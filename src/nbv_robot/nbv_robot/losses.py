"""Why a view cannot be taken, and how to say so."""

from enum import IntEnum

import numpy as np

from nbv_planner.common.arrays import IntArray


class Loss(IntEnum):
    """Why a view is out of reach, in the order of the tests.

    A view has several joint solutions. Its loss is that of the one which passed the most tests.
    """

    REACH = 0
    CABLES = 1
    TIPPING = 2
    TABLE = 3
    OBJECT = 4
    OBSTACLE = 5
    SELF_COLLISION = 6
    NONE = 7


WORDS = {
    Loss.REACH: ("reach", "move the object nearer to the arm, or lower"),
    Loss.CABLES: ("cables", "widen cable_limits, or turn the stow pose towards the object"),
    Loss.TIPPING: ("tipping", "fit a rear caster and ballast, and set rear_caster and ballast_kg"),
    Loss.TABLE: ("table", "raise the object on a narrow stand"),
    Loss.OBJECT: ("object", "take the views from further off, or state a smaller diagonal"),
    Loss.OBSTACLE: ("obstacles", "clear the space round the object"),
    Loss.SELF_COLLISION: ("self-collision", "move the object further from the arm"),
}


def count_losses(lost: IntArray) -> dict[str, int]:
    return {word: int((lost == loss).sum()) for loss, (word, _) in WORDS.items()}


def explain_losses(lost: IntArray) -> str:
    """One line: how many of the (N,) views are lost to each cause, and what would help most."""
    counts = np.bincount(lost, minlength=len(Loss))
    causes = sorted((loss for loss in WORDS if counts[loss]), key=lambda loss: -counts[loss])
    text = f"{counts[Loss.NONE]} of {len(lost)} views are in reach"
    if not causes:
        return text
    # Many views are always beyond reach, so advice on the largest other cause comes first.
    telling = next((loss for loss in causes if loss != Loss.REACH), Loss.REACH)
    advice = dict.fromkeys(WORDS[loss][1] for loss in (telling, causes[0]))
    losses = ", ".join(f"{counts[loss]} to {WORDS[loss][0]}" for loss in causes)
    return f"{text}; lost are {losses}: {'; or '.join(advice)}"
