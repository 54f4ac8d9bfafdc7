"""Drive the planner from your own loop. Here the camera is simulated; yours need not be."""

import nbv_planner as nbv
from nbv_sim.camera import DepthCamera
from nbv_sim.objects import build_object

chair, camera = build_object("chair"), DepthCamera()
views = nbv.ViewSpace.sphere(nbv.Region.around(chair.vertices))
planner = nbv.Planner(views)
above_the_floor = views.positions[:, 2] > 0.05

while True:
    decision = planner.decide(above_the_floor)
    if decision.view is None or decision.done or planner.used.sum() == 10:
        break
    print(f"view {decision.view}: σ_accuracy {decision.sigma_accuracy}, {decision.accepted=}")
    planner.add(camera.render(chair, views.poses[decision.view]))

print(f"{planner.used.sum()} views, about {decision.completeness:.0%} of the surface")
