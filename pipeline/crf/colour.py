"""The colour model of one picture (TextonBoost, eq. 4, 5 and 8).

A Gaussian mixture is fitted to the picture once. Its components are shared by the classes,
and each ICM iteration learns from the present labels which components each class owns.
"""

from typing import Any

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS

COMPONENTS = 15
PRIOR = 0.1  # the paper's Dirichlet prior
SAMPLES = 512
EM_STEPS = 5
VARIANCE_FLOOR = 0.01  # in units of SCALE: (6 grey levels) squared, so a flat area is no spike
SCALE = 64.0
_TERMS = 10  # of a quadratic in three variables


@inlined
def _quadratic_terms(colours: U8, index: int) -> Any:
    b = (np.float32(colours[index, 0]) - np.float32(128)) / np.float32(SCALE)
    g = (np.float32(colours[index, 1]) - np.float32(128)) / np.float32(SCALE)
    r = (np.float32(colours[index, 2]) - np.float32(128)) / np.float32(SCALE)
    return np.float32(1), b, g, r, b * b, g * g, r * r, b * g, b * r, g * r


@inlined
def _posterior(mixture: F32, terms: Any) -> Any:
    """P(component | colour): each log-density is linear in the colour's quadratic terms."""
    density = simd.load(mixture, 0, FLOATS)
    for term in range(1, _TERMS):
        density += simd.load(mixture, term * FLOATS, FLOATS) * terms[term]
    density = simd.exp(simd.maximum(density - simd.largest(density), -25.0))
    return density * (np.float32(1) / simd.total(density))


@kernel
def _maximise(moments: F32) -> F32:
    """Each component's log-density, as weights on the quadratic terms, from the sums of those terms."""
    mixture = np.zeros((_TERMS, FLOATS), np.float32)
    mixture[0] = -1e6
    for k in range(COMPONENTS):
        mass = np.float64(moments[0, k])
        if mass < 0.01:
            continue
        b, g, r = moments[1, k] / mass, moments[2, k] / mass, moments[3, k] / mass
        bb = moments[4, k] / mass - b * b + VARIANCE_FLOOR
        gg = moments[5, k] / mass - g * g + VARIANCE_FLOOR
        rr = moments[6, k] / mass - r * r + VARIANCE_FLOOR
        bg, br, gr = moments[7, k] / mass - b * g, moments[8, k] / mass - b * r, moments[9, k] / mass - g * r
        # The inverse of the covariance, by cofactors.
        determinant = bb * (gg * rr - gr * gr) + bg * (br * gr - bg * rr) + br * (bg * gr - br * gg)
        pbb, pgg, prr = gg * rr - gr * gr, bb * rr - br * br, bb * gg - bg * bg
        pbg, pbr, pgr = br * gr - bg * rr, bg * gr - br * gg, bg * br - bb * gr
        lb, lg, lr = pbb * b + pbg * g + pbr * r, pbg * b + pgg * g + pgr * r, pbr * b + pgr * g + prr * r
        linear = (-(lb * b + lg * g + lr * r) / 2, lb, lg, lr, -pbb / 2, -pgg / 2, -prr / 2, -pbg, -pbr, -pgr)
        for term in range(_TERMS):
            mixture[term, k] = linear[term] / determinant
        mixture[0, k] += np.log(mass) - np.log(determinant) / 2
    return mixture


@kernel
def fit_mixture(colours: U8) -> F32:
    """Fit by EM on an even sample of (n, 3) colours. No randomness: a frame has one answer."""
    count = min(SAMPLES, len(colours))
    # Steps of the golden ratio cover the picture without lining up with its rows.
    picks = (np.arange(count) * 0.6180339887 % 1 * len(colours)).astype(np.int64)
    moments = np.zeros((_TERMS, FLOATS), np.float32)
    for k in range(min(COMPONENTS, count)):
        seed = _quadratic_terms(colours, picks[k])
        for term in range(_TERMS):
            moments[term, k] = seed[term]
    for _ in range(EM_STEPS):
        mixture = _maximise(moments)
        moments[:] = 0
        for index in picks:
            terms = _quadratic_terms(colours, index)
            shares = _posterior(mixture, terms)
            for term in range(_TERMS):
                simd.store(
                    moments, term * FLOATS, simd.load(moments, term * FLOATS, FLOATS) + shares * terms[term]
                )
    return _maximise(moments)


@kernel
def soft_assign(mixture: F32, colours: U8) -> F32:
    """(n, 16): P(component | colour). The lane after the components stays empty."""
    shares = np.empty((len(colours), FLOATS), np.float32)
    for index in range(len(colours)):
        simd.store(shares, index * FLOATS, _posterior(mixture, _quadratic_terms(colours, index)))
    return shares


@kernel
def class_table(shares: F32, labels: U8, label_count: int, power: float) -> F32:
    """(labels, 16): θ of eq. 8."""
    table = np.zeros((label_count, FLOATS), np.float32)
    everyone = simd.splat(np.float32(PRIOR), FLOATS)
    for index in range(len(labels)):
        own = simd.load(shares, index * FLOATS, FLOATS)
        everyone += own
        simd.store(table, labels[index] * FLOATS, simd.load(table, labels[index] * FLOATS, FLOATS) + own)
    for label in range(label_count):
        ratio = (simd.load(table, label * FLOATS, FLOATS) + PRIOR) / everyone
        # The floor keeps products with small shares clear of denormal numbers, which are slow.
        simd.store(table, label * FLOATS, simd.exp(simd.maximum(simd.log(ratio) * power, -40.0)))
    return table


@kernel
def with_colour(costs: F32, shares: F32, table: F32) -> F32:
    """(labels, n) costs, less the colour potential of eq. 5."""
    label_count, count = costs.shape
    out = np.empty_like(costs)
    likelihood = np.ones(count + FLOATS, np.float32)
    for label in range(label_count):
        owned = simd.load(table, label * FLOATS, FLOATS)
        for index in range(count):
            likelihood[index] = simd.total(simd.load(shares, index * FLOATS, FLOATS) * owned)
        for index in range(0, count, FLOATS):
            simd.store(likelihood, index, simd.log(simd.load(likelihood, index, FLOATS)))
        for index in range(count):
            out[label, index] = costs[label, index] - likelihood[index]
    return out
