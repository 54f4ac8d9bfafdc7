"""The topic `view_goal`, which carries only goals that are meant to be taken."""

from collections import deque

from geometry_msgs.msg import PoseStamped

from nbv_planner.ros.node import LATCHED, NbvNode


class GoalTopic:
    def __init__(self, node: NbvNode) -> None:
        self._node, self._is_latched = node, False
        self._publisher = node.create_publisher(PoseStamped, "view_goal", LATCHED)
        self._wanted: deque[PoseStamped | None] = deque()

    def show(self, goal: PoseStamped | None) -> None:
        """Publish a goal and latch it. None withdraws it, so that a later listener hears none."""
        self._wanted.append(goal)
        self._node.between_callbacks(self._publish_next)

    def _publish_next(self) -> None:
        goal = self._wanted.popleft()
        if goal is not None:
            self._publisher.publish(goal)
        elif self._is_latched:  # a latched message lasts as long as its publisher
            self._node.destroy_publisher(self._publisher)
            self._publisher = self._node.create_publisher(PoseStamped, "view_goal", LATCHED)
        self._is_latched = goal is not None
