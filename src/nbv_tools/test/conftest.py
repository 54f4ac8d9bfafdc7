import pytest


@pytest.fixture
def graph():
    """A namespace of its own on real rclpy, for the tests that need ROS."""
    from ros_graph import Graph

    with Graph() as graph:
        yield graph
