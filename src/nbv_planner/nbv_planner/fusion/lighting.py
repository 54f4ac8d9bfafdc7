"""Making photographs agree, though exposure, white balance and shading differ between them."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from nbv_planner.common.arrays import FloatArray

DARKEST, BRIGHTEST = 12, 250  # beyond these, a value says little about exposure
# How firmly each correction is held to zero, against the mean weight of a photograph's samples.
_EXPOSURE_DAMPING, _SHADING_DAMPING, _BALANCE_DAMPING = 1e-5, 1e-3, 1e-3


class Lighting(NamedTuple):
    """Photograph n, where the surface has a normal, is multiplied by gain × exp(slope · normal).

    An object that is turned under a lamp is shaded on another side in each photograph.
    """

    gains: FloatArray  # (N, 3) for red, green and blue; their median is one
    slopes: FloatArray  # (N, 3)


def even_lighting(samples: FloatArray, weights: FloatArray, normals: FloatArray) -> Lighting:
    """From (N, V, 3) colours that N photographs give V points, and how well each shows them.

    Brightness is found first, and stands for any channel that is too dark or bright to tell.
    """
    values = np.moveaxis(samples, 2, 0).astype(np.float64)
    usable = np.sqrt(weights) * ((values > DARKEST) & (values < BRIGHTEST)) * values / 255
    logs, strength = np.log(np.maximum(values, 1)), usable.sum() / len(weights)
    terms = np.vstack([np.ones(len(normals)), normals.T])
    damping = strength * np.repeat([_EXPOSURE_DAMPING, _SHADING_DAMPING], [1, 3])
    brightness = _corrections(np.hstack([*logs]), np.hstack([*usable]), np.tile(terms, 3), damping)
    balance = [
        _corrections(channel, trust, terms[:1], np.array([_BALANCE_DAMPING * strength]))
        for channel, trust in zip(logs + brightness @ terms, usable, strict=True)
    ]
    log_gains = brightness[:, :1] + np.hstack(balance)
    # Most photographs keep their brightness, even if a few were taken against the light.
    return Lighting(np.exp(log_gains - np.median(log_gains, axis=0)), brightness[:, 1:])


def _corrections(
    logs: FloatArray, usable: FloatArray, terms: FloatArray, damping: FloatArray
) -> FloatArray:
    """(N, T) how much of each of the (T, V) terms to add to each row, so that the columns agree.

    By least squares, repeated with less trust in the samples that still disagree.
    """
    count, trust = len(logs), usable
    for tolerance in (0.2, 0.08, 0.04, 0.04):
        totals = np.maximum(trust.sum(axis=0), 1e-30)
        weighted = trust[:, None] * terms
        rows = weighted.reshape(-1, logs.shape[1])
        system = block_diag(*(weighted @ terms.T + np.diag(damping + 1e-12)))
        system -= rows @ (rows / totals).T
        excess = (trust * (logs - (trust * logs).sum(axis=0) / totals)) @ terms.T
        corrections = np.linalg.solve(system, -excess.ravel()).reshape(count, -1)
        evened = logs + corrections @ terms
        trust = usable / (1 + ((evened - (trust * evened).sum(axis=0) / totals) / tolerance) ** 2)
    return corrections
