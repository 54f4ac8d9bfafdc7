"""The embedded simulator's rigs that have a robot, built from a scan's settings."""

from collections.abc import Sequence

from nbv_planner.errors import InputError
from nbv_planner.frames import Frame
from nbv_planner.scan import Reach
from nbv_planner.views import ViewSpace
from nbv_robot.circuit import Circuit, CircuitName
from nbv_robot.profile import Profile, load_profile
from nbv_robot.rigs import FixedArm
from nbv_sim.embedded_robot import EmbeddedRobot
from nbv_sim.mesh import Mesh
from nbv_sim.noise import CameraNoise, PoseDrift
from nbv_sim.robot_rig_scene import Scene, has_table, reference_profile
from nbv_sim.stereo import StereoNoise
from nbv_sim.turntable_rig import EmbeddedTable, EmbeddedTurntable, turntable_scene

KINDS = ("turtlebot", "arm", "turntable")


class RobotRig:
    """An embedded robot's rig, with its tally of time and distance. `notes` say what the
    simulator chose where the user had not."""

    def __init__(
        self, robot: EmbeddedRobot, circuit: CircuitName = "adaptive", notes: Sequence[str] = ()
    ) -> None:
        scene = robot.scene
        self.robot, self.notes = robot, notes
        self.sensor, self.make_views = scene.sensor, scene.view_maker(scene.keep_out.region)
        self.route: Circuit | FixedArm = (
            Circuit(robot, scene.keep_out, scene.robot, circuit, arm_limits=scene.profile.limits)
            if scene.robot.mobile
            else FixedArm(robot, scene.keep_out)
        )

    def first_views(self) -> ViewSpace:
        """Look at the object, and fit the views to what that shows."""
        region = self.route.locate(self.sensor)
        self.make_views = self.robot.scene.view_maker(region, self.route.least_distance())
        return self.make_views(region)

    @property
    def elapsed_s(self) -> float:
        """Robot time so far: the approach, each drive, arm move and capture, and the return."""
        return self.robot.elapsed_s

    def summary(self) -> dict[str, float]:
        return {"robot_s": round(self.elapsed_s, 2), "driven_m": round(self.robot.driven_m, 3)}

    def explain(self) -> str:
        return self.route.explain()

    def reachable(self, views: ViewSpace) -> Reach:
        return self.route.reachable(views)

    def move(self, views: ViewSpace, view: int) -> None:
        self.route.move(views, view)

    def capture(self) -> Frame:
        return self.route.capture()

    def finish(self) -> None:
        self.route.finish()


def build_rig(
    mesh: Mesh,
    kind: str = "turtlebot",
    circuit: CircuitName = "adaptive",
    noise: CameraNoise | None = None,
    drift: PoseDrift | None = None,
    seed: int = 0,
    earlier: Sequence[Frame] = (),
    *,
    robot: str | None = None,
    size: float | None = None,
    sensor: str | None = None,
    has_true_size: bool = False,
) -> tuple[RobotRig | EmbeddedTurntable, ViewSpace, Mesh]:
    """A rig, its views, and the mesh as it stands in the cell.

    `robot` is as for `load_profile`; by default it is the reference robot, and a turntable has a
    fixed camera. Without a `size`, a
    mesh that `has_true_size` keeps it on a table. A scan that resumes after `earlier` frames
    starts a new lap.
    """
    if kind not in KINDS:
        raise InputError(f"unknown rig {kind!r}; choose from {', '.join(KINDS)}")
    has_arm = kind != "turntable" or robot is not None
    profile, notes = _profile(kind, robot, sensor) if has_arm else (None, [])
    if has_true_size and (profile is None or has_table(profile.description)):
        size = size or mesh.diagonal
    if profile is None or kind == "turntable":
        scene = turntable_scene(mesh, profile, size, sensor)
    else:
        scene = Scene.of(mesh, profile, size)
    region, seeds = scene.keep_out.region, (seed, len(earlier))
    if profile and has_table(scene.robot) and profile.center is None:
        x, y, _ = region.center
        notes.append(f"the object, {region.diagonal:.3g} m across, is put at x {x:g} m, y {y:g} m")
    if isinstance(noise, StereoNoise) and scene.sensor.near:
        noise = StereoNoise.of(scene.sensor, noise.seed)
    if kind == "turntable":
        carrier = EmbeddedRobot(scene, noise, drift, seeds) if has_arm else None
        turntable = EmbeddedTurntable(EmbeddedTable(scene, carrier, noise, drift, seeds), notes)
        return turntable, turntable.find_axis(region if has_arm else None), scene.mesh
    rig = RobotRig(EmbeddedRobot(scene, noise, drift, seeds), circuit, notes)
    for frame in earlier:
        rig.route.keep_out = rig.route.keep_out.with_frame(frame)
    return rig, rig.first_views(), scene.mesh


def _profile(kind: str, robot: str | None, sensor: str | None) -> tuple[Profile, list[str]]:
    is_mobile = kind == "turtlebot"
    profile = load_profile(robot) if robot else reference_profile(is_mobile)
    if profile.description.mobile != is_mobile:
        what, rig = ("has no base", "arm") if is_mobile else ("has a base", "turtlebot")
        raise InputError(f"{profile.name} {what}: use --rig {rig}")
    return (profile.changed(sensor=sensor) if sensor else profile).simulated()
