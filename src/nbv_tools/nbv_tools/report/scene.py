"""What the report's viewer draws, packed small. Its space is upright, and one unit across."""

import io
import zlib
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from nbv_planner.common.arrays import ByteArray, FloatArray, IntArray
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.surface import Surface
from nbv_planner.fusion.texture import Textured, texture
from nbv_planner.geometry import turn_from_z
from nbv_planner.perception.estimate import Label
from nbv_tools.job.log import ScanLog, StepEntry
from nbv_tools.report.coarsening import coarsened

# Together these keep the page under 10 MB.
_MOST_TRIANGLES = 500_000
_MOST_GUESSED_TRIANGLES = 120_000
_LARGEST_TEXTURE = 2560
_MOST_TEXTURE_BYTES = 1_500_000
_MOST_CUT_POINTS = 40_000
_MOST_MARKS = 20_000  # candidates, and places of probably missing surface, over all the steps
_STEPS = 8192  # of position, to the unit
_UV_STEPS = 16384
_CUT_RADIUS = 1.5
_CUT_FRAMES = 24
_FINER = 2.0
_SMALL_HOLE_RINGS = 3


class Scene:
    def __init__(self, log: ScanLog, model: Model) -> None:
        self._log, self._model = log, model
        self._turn = turn_from_z(model.up).T
        self._origin = model.whole.vertices[0]
        upright = (model.whole.vertices - self._origin) @ self._turn.T
        low, high = upright.min(axis=0), upright.max(axis=0)
        self._middle, self._size = (low + high) / 2, float(np.linalg.norm(high - low))

    def data(self, textured: Textured | None) -> dict[str, Any]:
        """`textured` is that of the model's open mesh, if it has been made already."""
        log, model = self._log, self._model
        if textured is None and _photos_are_finer(model):
            textured = texture(model, model.surface)
        guessed = model.whole.with_faces(model.whole.guessed)
        guessed = guessed._replace(colors=None)
        poses, most = np.array(model.poses), _MOST_MARKS // (2 * len(log.steps) + 1)
        return {
            "steps": _STEPS,
            "measured": self._mesh(*coarsened(model.surface, textured, _MOST_TRIANGLES)),
            "guessed": self._mesh(*coarsened(guessed, None, _MOST_GUESSED_TRIANGLES)),
            "cut": self._cut_away(),
            "eyes": self._places(poses[:, :3, 3]),
            "rotations": (self._turn @ poses[:, :3, :3]).round(3).tolist(),
            "decisions": [self._decision(step, most) for step in log.steps],
            "lastMissing": self._missing(log.last_missing[:most]),
        }

    def _in_view_space(self, points: ArrayLike) -> FloatArray:
        upright = (np.reshape(points, (-1, 3)) - self._origin) @ self._turn.T
        return (upright - self._middle) / self._size

    def _places(self, points: ArrayLike) -> list[list[float]]:
        return self._in_view_space(points).round(3).tolist()

    def _mesh(self, surface: Surface, textured: Textured | None) -> dict[str, Any]:
        sources = textured.sources if textured else np.arange(len(surface.vertices))
        mesh: dict[str, Any] = {
            "positions": _packed(self._in_view_space(surface.vertices[sources]) * _STEPS),
            "faces": _packed(textured.faces if textured else surface.faces),
            "firstView": _packed(first_views(surface)[:, None]),
        }
        if textured:
            mesh["photo"] = "data:image/jpeg;base64," + b64encode(_jpeg(textured.image)).decode()
            mesh["uv"], mesh["uvSteps"] = _packed(textured.uv * _UV_STEPS), _UV_STEPS
        elif surface.colors is not None:
            mesh["colors"] = _packed(surface.colors)
        return mesh

    def _cut_away(self) -> dict[str, str | None]:
        """Readings near the object that were taken for its support or its surroundings."""
        observations = self._model.estimate.placements[0].observations
        observations = [seen for seen in observations if seen.left_out is None]
        points, labels = [], []
        for seen in observations[:: 1 + len(observations) // _CUT_FRAMES]:
            step, sample = 1 + seen.labels.shape[1] // 160, np.zeros(seen.labels.shape, bool)
            sample[::step, ::step] = True
            sample &= seen.frame.measured & ~seen.on_object
            points.append(self._in_view_space(seen.frame.world_points(sample)))
            labels.append(seen.labels[sample])
        places, is_support = np.concatenate(points), np.concatenate(labels) == Label.SUPPORT
        near = np.flatnonzero(np.linalg.norm(places, axis=1) < _CUT_RADIUS)
        near = np.sort(np.random.default_rng(0).permutation(near)[:_MOST_CUT_POINTS])
        parts = {"support": near[is_support[near]], "surroundings": near[~is_support[near]]}
        return {name: _packed(places[i] * _STEPS) if len(i) else None for name, i in parts.items()}

    def _decision(self, step: StepEntry, most: int) -> dict[str, Any]:
        """The best-scoring candidates, each with its score as a share of the best."""
        scores = np.array(step.decision["scores"])[step.open]
        best = np.argsort(-scores)[:most]
        positions = step.positions or np.reshape(self._log.candidates, (-1, 4, 4))[:, :3, 3]
        shares = (scores - scores.min()) / (np.ptp(scores) or 1)
        return {
            "candidates": self._places(np.array(positions)[step.open][best]),
            "scores": shares[best].round(2).tolist(),
            "missing": self._missing(step.missing[:most]),
        }

    def _missing(self, rows: list[list[float]]) -> list[list[float]]:
        """The places that hold enough expected surface to be worth a mark."""
        return self._places([row[:3] for row in rows if row[3] > 1e-5])


def _photos_are_finer(model: Model) -> bool:
    """Whether a texture would show more than the colours at the mesh's vertices do."""
    photos = model.paint.photos if model.paint else []
    return any(model.voxel > _FINER * photo.pixel for photo in photos)


def _jpeg(image: ByteArray) -> bytes:
    picture, side = Image.fromarray(image), _LARGEST_TEXTURE
    while True:
        picture.thumbnail((side, side), Image.Resampling.BOX)
        picture.save(file := io.BytesIO(), "jpeg", quality=85)
        if file.tell() <= _MOST_TEXTURE_BYTES:
            return file.getvalue()
        side = int(0.8 * max(picture.size))


def _packed(rows: np.ndarray) -> str:
    """Whole numbers as differences down each column, a plane for each byte, then deflated."""
    whole = np.rint(rows).astype(np.int32)
    steps: np.ndarray = np.diff(whole, axis=0, prepend=np.int32(0)).T.ravel()
    folded = (steps << 1 ^ steps >> 31).astype("<u4")  # the sign goes to the lowest bit
    return b64encode(zlib.compress(folded.view(np.uint8).reshape(-1, 4).T.tobytes(), 1)).decode()


def first_views(surface: Surface) -> IntArray:
    """For each face, the frame that added it. Fusing fills small holes, so they close here too."""
    first, corners = surface.first_view.astype(np.int32), np.ascontiguousarray(surface.faces.T)
    for spread in [np.minimum] * _SMALL_HOLE_RINGS + [np.maximum] * (_SMALL_HOLE_RINGS - 1):
        of_faces = spread.reduce(first[corners])
        for corner in corners:
            spread.at(first, corner, of_faces)
    return first[corners].max(axis=0)
