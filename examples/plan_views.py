"""Drive the planner from your own loop. Here the camera is simulated; yours need not be."""

import nbv_planner as nbv
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object

chair, camera = build_object("chair"), DepthCamera()
views = nbv.ViewSpace.around(nbv.Region.around(chair.vertices), nbv.Sensor.named("ideal"))
planner = nbv.Planner(views)

while True:
    above_the_floor = planner.views.positions[:, 2] > 0.05
    decision = planner.decide(above_the_floor)
    if decision.pose is None or decision.done or len(planner.poses) == 10:
        break
    print(f"view {decision.view}, chosen by {decision.chosen_by}")
    planner.add(camera.render(chair, decision.pose))

print(f"{len(planner.poses)} views, about {decision.completeness:.0%} of the surface")
print(decision.advice)
