import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nbv_planner import DepthFrame, Region
from nbv_planner.geometry import look_at
from nbv_robot.keep_out import CELL_M, KeepOut

STATED = KeepOut(Region((0.0, 0.0, 0.6), 0.45), 0.05)
K = np.array([[240.0, 0, 159.5], [0, 240.0, 119.5], [0, 0, 1]])
POSE = look_at((1.0, 0.8, 0.9), (0.0, 0.8, 0.9))
REGIONS = st.builds(
    Region,
    st.tuples(*[st.floats(-0.3, 0.3)] * 2, st.floats(0.3, 0.9)),
    st.floats(0.05, 1.0),
)


def wall_at(distance):
    return np.full((240, 320), distance, np.float32)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(REGIONS, max_size=5))
def test_it_holds_every_region_that_it_was_ever_given(regions):
    keep_out, probes = STATED, np.random.default_rng(0).uniform(-1, 1, (200, 3))
    for region in regions:
        before, keep_out = keep_out.to_object(probes), keep_out.grown_to_hold(region)
        distances = np.linalg.norm(probes - region.center, axis=1) - region.diagonal / 2
        assert (keep_out.to_object(probes) <= np.minimum(before, distances + 0.0051)).all()


def test_what_was_seen_stays_when_a_later_frame_sees_through_it():
    near = DepthFrame(wall_at(0.5), K, POSE)
    keep_out = STATED.with_frame(near).with_frame(DepthFrame(wall_at(1.2), K, POSE))
    assert keep_out.to_obstacles(near.world_points()).max() <= CELL_M / 2
    assert keep_out.is_empty(np.array([(0.8, 0.8, 0.9), (0.8, -0.8, 0.9)])).tolist() == [
        True,
        False,
    ]


def test_a_wire_is_kept_out_of_and_strays_are_not():
    rng, depth = np.random.default_rng(0), wall_at(np.inf)
    strays = rng.random(depth.shape) < 0.01
    depth[strays] = rng.uniform(0.2, 1.5, strays.sum())
    depth[:, 100] = 0.6  # 2.5 mm thick
    frame = DepthFrame(depth, K, POSE)
    keep_out, wire = STATED.with_frame(frame), frame.world_points(depth == np.float32(0.6))
    assert keep_out.to_obstacles(wire).max() < CELL_M
    assert np.abs(keep_out.points[:, :2] - wire[0, :2]).max() < 0.08


def test_the_floor_is_no_obstacle_even_a_degree_off():
    pose = look_at((1.0, 0.0, 0.6), (0.0, 0.0, 0.0))
    rows, columns = np.indices((240, 320))
    rays = np.stack([columns, rows, np.ones_like(rows)], -1) @ np.linalg.inv(K).T @ pose[:3, :3].T
    believed = look_at((1.0, 0.0, 0.605), (0.0, 0.0, 0.028))
    frame = DepthFrame(-0.6 / rays[..., 2], K, believed)
    assert len(STATED.with_frame(frame).occupied) == 0


def test_the_columns_fill_exactly_the_occupied_cells():
    keep_out = STATED.with_frame(DepthFrame(wall_at(0.5), K, POSE))
    centers, sizes = keep_out.columns()
    inside = (np.abs(keep_out.points[:, None] - centers) < sizes / 2).all(axis=2)
    assert len(centers) < len(keep_out.points) / 5 and (inside.sum(axis=1) == 1).all()
    np.testing.assert_allclose(sizes.prod(axis=1).sum(), len(keep_out.points) * CELL_M**3)
