"""Connected things, and the one among them that the cameras attend to."""

import numba
import numpy as np
from scipy.spatial import KDTree

from nbv_planner.common.arrays import BoolArray, FloatArray, IntArray
from nbv_planner.perception.cleaning import at_border
from nbv_planner.perception.estimate import Plane
from nbv_planner.perception.focus import Focus
from nbv_planner.perception.planes import across
from nbv_planner.perception.samples import Samples

CELL = 0.012  # in widths of the view; samples in touching cells are connected
_FEWEST_SAMPLES = 8
_RUNS_OUT_MORE = 0.35  # the share of its frames in which a thing meets the border

# Gaps that may be parts of the object which no frame read.
_ALL_BUT_TOUCHING = 0.04  # in widths of the view
_FARTHEST_PART = 0.25  # of the object's size

_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
COMPASS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


class Things:
    """Samples grouped into cells, and cells into connected things, numbered from zero."""

    def __init__(self, samples: Samples, focus: Focus) -> None:
        self.samples, self._focus = samples, focus
        cells = np.floor((samples.points - focus.center) / (CELL * focus.width)).astype(np.int64)
        cells -= cells.min() - 1
        side = int(cells.max()) + 2
        keys, first, cell_of = np.unique(cells @ (side * side, side, 1), True, True)
        roots = np.arange(len(keys))
        _join_touching(keys, side, roots)
        self._cell_points, self._cell_things = (
            samples.points[first],
            np.unique(roots, False, True)[1],
        )
        self.of_sample: IntArray = self._cell_things[cell_of]
        self.sizes = np.bincount(self.of_sample)
        self._cell_counts = np.bincount(self._cell_things)
        self.centers = np.column_stack([self._sum_cells(x) for x in self._cell_points.T])
        self.centers /= self._cell_counts[:, None]
        self._prominence, self._runs_out = self._in_the_images()

    def _in_the_images(self) -> tuple[FloatArray, FloatArray]:
        """How well each thing is framed, and in what share of its frames it runs out of view."""
        shape = len(self.sizes), int(self.samples.frames.max()) + 1
        slots, positions = (
            self.of_sample * shape[1] + self.samples.frames,
            self.samples.image_positions,
        )

        def in_each_frame(values: FloatArray | BoolArray) -> FloatArray:
            return np.bincount(slots, values, shape[0] * shape[1]).reshape(shape).astype(float)

        sideways, vertically = at_border(positions).T
        runs_out = in_each_frame(sideways | vertically) > 0
        central = in_each_frame(np.exp(-np.einsum("ij,ij->i", positions, positions) / 0.5**2))
        prominence = (np.sqrt(central) * np.where(runs_out, 0.2, 1)).sum(axis=1)
        return prominence, runs_out.sum(axis=1) / np.count_nonzero(central, axis=1)

    def points_of(self, chosen: BoolArray) -> FloatArray:
        """One point for each cell of those things."""
        return self._cell_points[chosen[self._cell_things]]

    def share_within(self, center: FloatArray, radius: float) -> FloatArray:
        inside = np.linalg.norm(self._cell_points - center, axis=1) < radius
        return self._sum_cells(inside) / self._cell_counts

    def attention(self, up: FloatArray | None) -> FloatArray:
        """High for a thing that many frames show whole, near their middle and near the focus."""
        offsets = (self._focus.center - self.centers) / self._focus.width
        if up is not None:  # cameras often aim above an object, and seldom beside it
            offsets -= 0.7 * np.outer(np.maximum(offsets @ up, 0), up)
        closeness = 1 / (1 + np.einsum("ij,ij->i", offsets, offsets) / 0.15**2)
        return self._prominence * closeness * (self.sizes >= _FEWEST_SAMPLES)

    def with_its_parts(self, main: int, support: Plane | None, eligible: BoolArray) -> BoolArray:
        """The thing `main`, and those that seem to be parts of it. The rest are neighbours."""
        chosen = np.arange(len(self.sizes)) == main
        is_framed = self._runs_out < self._runs_out[main] + _RUNS_OUT_MORE
        is_solid = self.sizes > 0.02 * self.sizes[main]  # crumbs must not bridge a gap
        for _ in range(5):
            own = self.points_of(chosen & is_solid)
            size = float(np.linalg.norm(np.ptp(own, axis=0)))
            reach = max(_FARTHEST_PART * size, 2 * _ALL_BUT_TOUCHING * self._focus.width)
            near = np.linalg.norm(self.centers - own.mean(axis=0), axis=1) < 1.5 * size + reach
            candidates = eligible & near & ~chosen
            if not candidates.any():
                break
            gaps = self._gaps(candidates, own, reach)
            gaps[(self._cell_counts > 3 * len(own)) | ~is_framed] = np.inf
            parts = np.isfinite(gaps)
            if support is not None:
                parts &= self._hang_near(support, chosen, gaps) | self._centre_it(
                    support, own, parts
                )
                parts |= candidates & self._lie_under(support, own)
            parts |= gaps < min(_ALL_BUT_TOUCHING * self._focus.width, size / 6)
            chosen |= parts
            if not (parts & is_solid).any():
                break
        return chosen

    def column_of(self, main: int, chosen: BoolArray, support: Plane | None) -> BoolArray:
        """`main` and the chosen things under or over its middle, without those that lean in."""
        if support is None:
            return chosen
        offsets = across(support, self.centers - self.centers[main])
        own = across(support, self.points_of(np.arange(len(chosen)) == main))
        is_lower = support.heights(self.centers) <= support.heights(self.centers[main])
        return chosen & (
            is_lower | (np.linalg.norm(offsets, axis=1) < np.ptp(own, axis=0).max() / 3)
        )

    def _hang_near(self, support: Plane, chosen: BoolArray, gaps: FloatArray) -> BoolArray:
        """Nothing floats, so what seems to is part of the nearest thing that stands."""
        stands = (
            self._sum_cells(support.heights(self._cell_points) < 2 * CELL * self._focus.width) > 0
        )
        hanging = ~stands & np.isfinite(gaps)
        neighbours = stands & ~chosen & (self.sizes >= 4 * _FEWEST_SAMPLES)
        if hanging.any() and neighbours.any():
            widest = float(gaps[hanging].max())
            hanging &= gaps < self._gaps(hanging, self.points_of(neighbours), widest)
        return hanging

    def _lie_under(self, support: Plane, own: FloatArray) -> BoolArray:
        """Within the object's footprint, such as a pot under leaves or a leg under a seat."""
        outline = (across(support, own) @ COMPASS.T).max(axis=0)
        within = (across(support, self._cell_points) @ COMPASS.T <= outline).all(axis=1)
        lower = support.heights(self.centers) < support.heights(own).max()
        under = (self._sum_cells(within) > 0.5 * self._cell_counts) & lower
        foot = support.heights(own).min()
        if foot > 2 * CELL * self._focus.width:  # it needs something to stand on, however wide
            beneath = within & (support.heights(self._cell_points) < foot)
            under |= self._sum_cells(beneath) > 0.1 * len(own)
        return under

    def _centre_it(self, support: Plane, own: FloatArray, wanted: BoolArray) -> BoolArray:
        """Cameras aim at the middle of a set, so its other pieces do not move it off centre."""

        def off_centre(points: FloatArray) -> float:
            flat = across(support, points - self._focus.center)
            return (
                float(np.linalg.norm(flat.min(axis=0) + flat.max(axis=0))) / 2 / self._focus.width
            )

        allowed, centring = max(off_centre(own), CELL), np.zeros(len(wanted), bool)
        for thing in np.flatnonzero(wanted & (self.sizes >= _FEWEST_SAMPLES)):
            piece = self._cell_points[self._cell_things == thing]
            centring[thing] = (
                len(piece) < 1.5 * len(own) and off_centre(np.vstack([own, piece])) <= allowed
            )
        return centring

    def close_to(self, chosen: BoolArray) -> BoolArray:
        """The other things that could well be parts of those, and are not much larger."""
        own = self.points_of(chosen)
        size = float(np.linalg.norm(np.ptp(own, axis=0)))
        near = np.linalg.norm(self.centers - own.mean(axis=0), axis=1) < size
        wanted = near & ~chosen & (self._cell_counts < 4 * len(own))
        return np.isfinite(self._gaps(wanted, own, _FARTHEST_PART * size))

    def _gaps(self, wanted: BoolArray, points: FloatArray, farthest: float) -> FloatArray:
        """From each wanted thing to the nearest of `points`; infinity for the others."""
        cells = np.flatnonzero(wanted[self._cell_things])
        tree = KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
        distances, _ = tree.query(self._cell_points[cells], distance_upper_bound=farthest)
        gaps = np.full(len(wanted), np.inf)
        np.minimum.at(gaps, self._cell_things[cells], distances)
        return gaps

    def _sum_cells(self, values: FloatArray | BoolArray) -> FloatArray:
        return np.bincount(self._cell_things, values).astype(float)


@numba.njit(cache=True, nogil=True)
def _join_touching(keys: IntArray, side: int, roots: IntArray) -> None:
    """Union-find over sorted cell keys. Each cell ends with the lowest index of its thing."""
    for row_offset in (0, side, side * side - side, side * side, side * side + side):
        start = 0
        for cell in range(len(keys)):
            while start < len(keys) and keys[start] < keys[cell] + row_offset - 1:
                start += 1
            for other in range(start, min(start + 3, len(keys))):
                if keys[other] <= keys[cell] + row_offset + 1:
                    a, b = cell, other
                    while roots[a] != a:
                        roots[a] = roots[roots[a]]
                        a = roots[a]
                    while roots[b] != b:
                        roots[b] = roots[roots[b]]
                        b = roots[b]
                    roots[max(a, b)] = min(a, b)
    for cell in range(len(keys)):
        roots[cell] = roots[roots[cell]]
