from pathlib import Path

import numpy as np
import pytest

from nbv_planner.recording import read_recording

REAL = Path(__file__).parents[3] / "../shared/data/real_depth"


@pytest.mark.skipif(not REAL.exists(), reason="the real recordings are not beside the checkout")
@pytest.mark.parametrize(
    ("name", "count", "poses", "masked", "median_m"),
    [
        ("ur5_tray", 24, 24, False, 0.669),
        ("bunny", 36, 36, True, 0.429),
        ("bust", 12, 12, False, 1.256),
        ("figure", 22, 1, False, 0.777),
        ("dog_lying", 5, 1, False, 0.330),
    ],
)
def test_a_real_folder_is_read_untouched(name, count, poses, masked, median_m):
    frames, _ = read_recording(REAL / name)
    assert len(frames) == count
    assert len({frame.T_world_camera.tobytes() for frame in frames}) == poses
    assert all(frame.color is not None and (frame.mask is not None) == masked for frame in frames)
    assert np.nanmedian(frames[0].depth) == pytest.approx(median_m)
    assert np.linalg.det(frames[0].T_world_camera) == pytest.approx(1)
