"""Sends one /scan goal, prints its progress, and exits 0 only if it succeeds. Ctrl-C cancels."""

import math
from typing import Any

from nbv_msgs.action import Scan
from pydantic import Field

from nbv_planner.errors import NbvError
from nbv_planner.ros.clients import Commander
from nbv_planner.ros.heartbeat import Peers
from nbv_planner.ros.node import NbvNode, run
from nbv_robot.settings import Settings

_START_UP_S = 120.0
_SAVING_S = 60.0


class Goal(Settings):
    out: str = ""
    views: int = Field(default=0, ge=0, le=1000)
    placements: int = Field(default=0, ge=0, le=255)
    resume: bool = False
    overwrite: bool = False


class StartScan(NbvNode):
    is_vital = needs_clock = False

    def __init__(self, **options: Any) -> None:
        super().__init__("nbv_start_scan", **options)
        self._goal = Scan.Goal(**self.settings(Goal).model_dump())
        self._scan = Commander(self, Scan, "scan", Peers(self), "nbv_scan")
        self.exit_code = 1

    def start(self) -> None:
        super().start()
        self.in_background(self._run)

    def _run(self) -> None:
        try:
            result = self._scan.send(self._goal, _START_UP_S, self.stopping, _show, _SAVING_S)
        except NbvError as error:
            print(f"no scan: {error}", flush=True)
        else:
            self.exit_code = int(result.status.code != result.status.OK)
            if self.exit_code:
                print(f"{result.status.name}: {result.status.message}")
            if result.views:
                print(f"{result.views} views are in {result.out}", flush=True)
        finally:
            self.stopping.set()


def _show(feedback: Any) -> None:
    if feedback.phase == "confirm":
        print(f"{feedback.request}: waiting for a call of nbv_scan/confirm", flush=True)
    if feedback.phase == "saved":
        decision = feedback.decision
        gate = f", σ_accuracy {decision.sigma_accuracy:.2f}, "
        gate += "accepted" if decision.accepted else "refused"
        note = "" if math.isnan(decision.sigma_accuracy) else gate
        print(f"view {feedback.views}: candidate {decision.view}{note}", flush=True)


def main() -> None:
    run(StartScan)


if __name__ == "__main__":
    main()
