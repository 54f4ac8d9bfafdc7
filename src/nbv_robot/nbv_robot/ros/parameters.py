"""A robot's profile, with the nodes' parameters over it. Imports no ROS."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nbv_robot.description import Description
from nbv_robot.profile import Profile, load_profile


def has_arm(parameters: Mapping[str, Any]) -> bool:
    """A turntable has a fixed camera, unless a robot is named."""
    return not parameters.get("turntable") or bool(
        parameters.get("robot") or parameters.get("urdf")
    )


def profile_of(parameters: Mapping[str, Any]) -> Profile:
    """The profile that `robot` names: by default the reference robot, or its arm on a stand."""
    is_mobile = parameters.get("mobile", not parameters.get("turntable"))
    profile = load_profile(parameters.get("robot") or ("turtlebot" if is_mobile else "widowx"))
    if parameters.get("urdf") and not parameters.get("robot"):
        profile = replace(profile, ros={})  # the reference robot's frames are not this one's
    place = {name: parameters[name] for name in ("center", "diagonal") if name in parameters}
    own = {k: v for k, v in parameters.items() if k in Description.model_fields and v != ""}
    return replace(profile.changed(**own), **place)
