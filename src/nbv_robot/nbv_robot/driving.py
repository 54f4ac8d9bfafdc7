"""Steering a differential-drive base onto a circle and clockwise round it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from nbv_planner.common.arrays import FloatArray
from nbv_robot.settings import Settings

ON_CIRCLE_M = 0.04
ARRIVED_M = 0.003
ALIGNED_RAD = 0.015
_OVERSHOOT_RAD = 0.12  # this far past a stop is at it, not a whole lap short of it
_CREEP_SPEED = 0.02
_SWING_RAD = 0.08
_LOOK_ASIDE_RAD = 0.35
_SLOWEST_PACE = 0.2
_MOST_RETURNS = 3
_HEADING_GAIN = 4.0  # per second
_BACK_TO_CIRCLE_GAIN = 6.0  # radians of heading per metre off the circle


class DriveLimits(Settings):
    """The defaults are inside a TurtleBot 4's 0.31 m/s and 1.9 rad/s."""

    speed: float = Field(default=0.25, gt=0)
    acceleration: float = Field(default=0.4, gt=0)
    turn_rate: float = Field(default=1.2, gt=0)
    turn_acceleration: float = Field(default=2.0, gt=0)
    speed_scale: float = Field(default=1.0, gt=0, le=1)

    def drive_s(self, distance: FloatArray) -> FloatArray:
        """Seconds to drive each distance from rest to rest."""
        peak = np.minimum(self.speed * self.speed_scale, np.sqrt(distance * self.acceleration))
        return distance / np.maximum(peak, 1e-9) + peak / self.acceleration


class BasePose(NamedTuple):
    x: float
    y: float
    yaw: float

    @classmethod
    def of(cls, T_world_base: FloatArray) -> "BasePose":
        (xx, _, _, x), (yx, _, _, y) = T_world_base[:2].tolist()
        return cls(x, y, math.atan2(yx, xx))

    def matrix(self) -> FloatArray:
        """T_world_base."""
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_rotvec([0, 0, self.yaw]).as_matrix()
        pose[:2, 3] = self.x, self.y
        return pose


class Velocity(NamedTuple):
    forward: float = 0.0
    turn: float = 0.0


@dataclass(frozen=True)
class Circle:
    x: float
    y: float
    radius: float

    def stop(self, azimuth: float) -> BasePose:
        """The pose on the circle at `azimuth`, heading clockwise, so with the centre on the
        right."""
        x, y = self.radius * math.cos(azimuth), self.radius * math.sin(azimuth)
        return BasePose(self.x + x, self.y + y, azimuth - math.pi / 2)

    def azimuth_of(self, pose: BasePose) -> float:
        return math.atan2(pose.y - self.y, pose.x - self.x)

    def distance_outside(self, pose: BasePose) -> float:
        return math.hypot(pose.x - self.x, pose.y - self.y) - self.radius


class Driver:
    """One drive to a stop: straight to the nearest point of the circle if off it, then round.

    Late commands make the heading swing to and fro. Each swing slows the whole drive down.
    """

    def __init__(self, circle: Circle, azimuth: float, limits: DriveLimits, pose: BasePose) -> None:
        self._circle, self._azimuth, self._limits = circle, azimuth, limits
        self._velocity = Velocity()
        self._pace, self._last_swing = 1.0, 0.0
        self._phases, self._returns = self._phases_from(pose), 0

    def command(self, pose: BasePose, step_s: float) -> Velocity | None:
        """The velocity for the next `step_s`; None on arrival."""
        while self._phases and (wanted := self._phases[0](pose)) is None:
            self._phases.pop(0)
            self._last_swing = 0.0
            self.halt()
            is_off = abs(self._circle.distance_outside(pose)) > ON_CIRCLE_M
            if is_off and len(self._phases) in (0, 2) and self._returns < _MOST_RETURNS:
                # It has overshot, and may stand nearer to the object than was checked.
                self._phases, self._returns = self._phases_from(pose), self._returns + 1
                self._pace = max(self._pace * 0.6, _SLOWEST_PACE)
        if not self._phases or wanted is None:
            return None
        limits, (forward, turn) = self._limits, self._velocity
        fastest_turn = min(
            limits.turn_rate * limits.speed_scale, abs(turn) + limits.turn_acceleration * step_s
        )
        self._velocity = Velocity(
            min(self._pace * wanted.forward, forward + limits.acceleration * step_s),
            max(-fastest_turn, min(fastest_turn, self._pace * wanted.turn)),
        )
        return self._velocity

    def halt(self) -> None:
        """Note that the base was stopped, so that it gathers speed gently again."""
        self._velocity = Velocity()

    def look_aside(self, pose: BasePose) -> None:
        """Stop on the circle, turn a little on the spot and back, and go on."""
        if self._phases == [self._follow_circle]:
            aside = pose.yaw + _LOOK_ASIDE_RAD
            self._phases[:0] = [
                lambda now: self._turn_by(_wrapped(aside - now.yaw)),
                self._face_along_circle,
            ]
            self.halt()

    def _phases_from(self, pose: BasePose) -> list[Callable[[BasePose], Velocity | None]]:
        if abs(self._circle.distance_outside(pose)) <= ON_CIRCLE_M:
            return [self._face_along_circle, self._follow_circle]
        nearest = self._circle.azimuth_of(pose)
        is_beside_stop = abs(_wrapped(self._azimuth - nearest)) < 1.5 * _OVERSHOOT_RAD
        self._entry = self._circle.stop(self._azimuth if is_beside_stop else nearest)
        return [
            self._face_entry,
            self._drive_to_entry,
            self._face_along_circle,
            self._follow_circle,
        ]

    def _face_entry(self, pose: BasePose) -> Velocity | None:
        return self._turn_by(self._bearing_of_entry(pose))

    def _drive_to_entry(self, pose: BasePose) -> Velocity | None:
        bearing = self._bearing_of_entry(pose)
        ahead = math.dist(pose[:2], self._entry[:2]) * math.cos(bearing)
        if ahead < ARRIVED_M:
            return None
        return Velocity(self._speed_for(ahead), self._steer(bearing) if ahead > 0.03 else 0.0)

    def _face_along_circle(self, pose: BasePose) -> Velocity | None:
        return self._turn_by(_wrapped(self._circle.azimuth_of(pose) - math.pi / 2 - pose.yaw))

    def _follow_circle(self, pose: BasePose) -> Velocity | None:
        azimuth = self._circle.azimuth_of(pose)
        angle = (azimuth - self._azimuth + _OVERSHOOT_RAD) % math.tau - _OVERSHOOT_RAD
        if angle * self._circle.radius < ARRIVED_M:
            return None
        inwards = math.atan(_BACK_TO_CIRCLE_GAIN * self._circle.distance_outside(pose))
        heading_error = _wrapped(azimuth - math.pi / 2 - inwards - pose.yaw)
        curve = -self._velocity.forward / self._pace / self._circle.radius
        return Velocity(
            self._speed_for(angle * self._circle.radius), curve + self._steer(heading_error)
        )

    def _steer(self, heading_error: float) -> float:
        if abs(heading_error) > _SWING_RAD:
            if heading_error * self._last_swing < 0:
                self._pace = max(self._pace * 0.6, _SLOWEST_PACE)
            self._last_swing = heading_error
        return _HEADING_GAIN * heading_error

    def _bearing_of_entry(self, pose: BasePose) -> float:
        return _wrapped(math.atan2(self._entry.y - pose.y, self._entry.x - pose.x) - pose.yaw)

    def _speed_for(self, distance: float) -> float:
        # Near the end the speed falls with the distance, so a late command cannot overshoot far.
        braking = min(math.sqrt(2 * self._limits.acceleration * distance), 3 * distance)
        return min(self._limits.speed * self._limits.speed_scale, max(braking, _CREEP_SPEED))

    def _turn_by(self, angle: float) -> Velocity | None:
        if abs(angle) < ALIGNED_RAD:
            return None
        braking = math.sqrt(2 * self._limits.turn_acceleration * abs(angle))
        return Velocity(0.0, max(-braking, min(braking, self._steer(angle))))


def _wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)
