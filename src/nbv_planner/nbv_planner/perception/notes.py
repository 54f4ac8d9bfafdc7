"""What the tracker decided, in words for the user."""

import numpy as np

from nbv_planner.common.arrays import FloatArray
from nbv_planner.perception.segmentation import Segmentation


def describe_cuts(found: Segmentation, support_z: float | None) -> tuple[str, ...]:
    if found.support is None:
        notes = ["No support was seen, so nothing was cut from under the object."]
    else:
        x, y, z = found.support.plane.normal.round(2) + 0.0
        place = f"with up along ({x:g}, {y:g}, {z:g})"
        if support_z is not None:
            place = f"at z = {round(support_z, 4) + 0.0:.4g} m"
        notes = [f"The support is {found.support.kind} {place}; it and all below it were cut."]
    counts = {"other large plane": found.other_planes, "separate thing": found.other_things}
    if parts := [f"{n} {name}{'s' * (n > 1)}" for name, n in counts.items() if n]:
        notes.append(f"Cut as surroundings: {' and '.join(parts)}.")
    if found.cropped_share > 0.005:
        notes.append(
            f"The given region crops off {found.cropped_share:.0%} of the object's readings."
        )
    if found.unattached_share > 0.05:
        notes.append(
            "Something close to the object does not touch it, and was cut. "
            "If it is a part, give a region that holds both."
        )
    return tuple(notes)


def why_left_out(reported: FloatArray, conflict: float) -> str:
    if np.array_equal(reported, np.eye(4)):
        return "its pose is the identity, as if it had never been set"
    if not conflict:
        return "it shows nothing of the object; was the view blocked, or is the pose wrong?"
    return (
        f"{conflict:.0%} of what it shares with the other frames contradicts them, and no pose "
        "near its own does better; is the pose stale, or did the object move?"
    )
