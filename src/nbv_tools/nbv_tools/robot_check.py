"""What `nbv doctor --robot` says: the robot as nbv understands it, and the views in its reach."""

import math
from collections.abc import Iterator

import numpy as np

from nbv_planner.common.arrays import IntArray
from nbv_planner.errors import NbvError
from nbv_planner.region import Region
from nbv_robot.arm import Arm
from nbv_robot.circuit import CIRCLE_RADIUS_M, STOP_COUNTS
from nbv_robot.driving import Circle
from nbv_robot.losses import Loss, count_losses, explain_losses
from nbv_robot.placing import Place, best_place, survey_place
from nbv_robot.profile import load_profile
from nbv_sim.objects.shapes import box
from nbv_sim.robot_rig_scene import Scene, has_table

_WORTH_MOVING = 0.03  # of the object's sides


def check_robot(robot: str, size: float | None, sensor: str | None) -> Iterator[str]:
    """Lines of text. Raises, after them, if the robot could take no view."""
    profile, notes = load_profile(robot), list[str]()
    profile = profile.changed(sensor=sensor) if sensor else profile
    if profile.description.urdf is not None:  # a base is judged with only what was declared on it
        profile, notes = profile.simulated()
    arm = Arm(profile.description, profile.limits)
    kinematics = arm.kinematics
    yield f"{profile.name}: {len(kinematics.joints)} joints, reach {kinematics.reach:.2f} m"
    yield from notes
    yield f"{'joint':<28}{'stow':>8}{'from':>8}{'to':>8}"
    for name, *values in zip(
        kinematics.joints, kinematics.stow, *kinematics.cable_limits, strict=True
    ):
        yield f"{name:<28}" + "".join(f"{value:8.3f}" for value in values)
    arm.require_stable()

    scene = Scene.of(box((0, 0, 0), (1, 1, 1), (0, 0, 0)), profile, size)
    region = scene.keep_out.region
    views, stops = scene.views(region), np.eye(4)[None]
    if scene.robot.mobile:
        circle, count = Circle(*region.center[:2], CIRCLE_RADIUS_M), STOP_COUNTS["adaptive"]
        stops = np.array([circle.stop(k * math.tau / count).matrix() for k in range(count)])
    lost = arm.survey(scene.keep_out, views.poses, stops, kinematics.stow).lost
    yield f"An object {region.diagonal:g} m across at {_where(region)}, with a {profile.sensor}:"
    yield from _table(lost)
    if has_table(scene.robot):
        height = float(np.ptp(scene.mesh.vertices[:, 2]))
        here = survey_place(arm, region, scene.sensor)
        best = here
        if profile.center is not None:
            best = survey_place(
                arm, best_place(arm, region.diagonal, height, scene.sensor), scene.sensor
            )
        yield _advice(here, best)
    if not (lost == Loss.NONE).any():
        raise NbvError(f"no view could be reached: {explain_losses(lost)}")


def _table(lost: IntArray) -> Iterator[str]:
    yield f"{np.sum(lost == Loss.NONE):6d}  of {len(lost)} views in reach"
    for cause, count in count_losses(lost).items():
        yield f"{count:6d}  lost to {cause}"


def _advice(here: Place, best: Place) -> str:
    if not best.sides_seen and not here.sides_seen:
        return "No place on the table suits an object of this size with this camera."
    if best.sides_seen > here.sides_seen + _WORTH_MOVING:
        return (
            f"Put the object at {_where(best.region)}: the views there face {best.sides_seen:.0%} "
            f"of its top and sides, and here {here.sides_seen:.0%}."
        )
    return (
        f"Put the object at {_where(here.region)}: the views there face {here.sides_seen:.0%} of "
        "its top and sides."
    )


def _where(region: Region) -> str:
    return "center: [{:.2f}, {:.2f}, {:.2f}]".format(*region.center)
