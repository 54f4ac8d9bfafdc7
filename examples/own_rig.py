"""Put your own hardware under the scan loop: here, a turntable before a camera on a mast."""

import numpy as np

import nbv_planner as nbv
from nbv_planner.geometry import look_at
from nbv_planner.scan import Reach, run_scan
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object

mug = build_object("mug")
region = nbv.Region.around(mug.vertices)
angles = np.radians(np.arange(0, 360, 15))
eyes = [(0.4 * np.cos(a), 0.4 * np.sin(a), height) for height in (0.0, 0.4) for a in angles]
views = nbv.ViewSpace(region, [look_at(np.add(region.center, eye), region.center) for eye in eyes])


class Turntable:
    def reachable(self, views: nbv.ViewSpace) -> Reach:
        return Reach(np.ones(len(views), bool))

    def move(self, views: nbv.ViewSpace, view: int) -> None:
        self.pose = views.poses[view]  # turn the table and raise the mast here

    def capture(self) -> nbv.Frame:
        return DepthCamera().render(mug, self.pose)  # read your camera here

    def finish(self) -> None:
        print("parked")


planner = nbv.Planner(views)
outcome = run_scan(Turntable(), planner)
print(f"{planner.used.sum()} views, {len(planner.belief.points())} points, {outcome.stop}")
