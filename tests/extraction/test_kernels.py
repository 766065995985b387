"""The SIMD and numerics building blocks, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddlight.extraction.kernels import numerics, simd
from oddlight.extraction.kernels.simd import WIDTH, get, put
from oddlight.parallel import kernel

RANDOM = np.random.default_rng(0)


@kernel()
def elementwise(a, b, out):
    x, y = get(a, 0), get(b, 0)
    put(out, 0, x + y - 2 * x / y)
    put(out, 1, simd.maximum(-x, y))
    put(out, 2, simd.minimum(x, 0.5))
    put(out, 3, simd.sqrt(y) * simd.log(y))
    put(out, 4, simd.nearest_whole(x))
    put(out, 5, simd.flipped(x))
    put(out, 6, simd.if_less(x, y, x, 7.0))
    put(out, 7, simd.repeated(simd.lane(x, 3)))
    cos, sin = simd.unit_circle(x)
    put(out, 8, cos)
    put(out, 9, sin)
    put(out, 10, simd.spread(a, 2))
    return simd.any_above(x, 2.0), simd.any_above(x, 99.0)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_elementwise_operations(dtype, tolerance):
    width = WIDTH if dtype is np.float64 else simd.SINGLE_WIDTH
    x, y = np.linspace(-3.3, 4.1, width, dtype=dtype), RANDOM.uniform(1, 3, width).astype(dtype)
    out = np.empty((11, width), dtype)
    assert elementwise(x, y, out) == (True, False)
    expected = [
        *(x + y - 2 * x / y, np.maximum(-x, y), np.minimum(x, 0.5), np.sqrt(y) * np.log(y)),
        *(np.rint(x), x[::-1], np.where(x < y, x, 7), np.full(width, x[3])),
        *(np.cos(2 * np.pi * x), np.sin(2 * np.pi * x), np.full(width, x[2])),
    ]
    np.testing.assert_allclose(out, expected, atol=tolerance)


@kernel()
def exponentials(x, vector, scalar):
    put(vector, 0, simd.exp(get(x, 0)))
    for i in range(WIDTH):
        scalar[i] = numerics.fast_exp(x[i])
    return simd.best_lane(get(x, 0))


@given(st.lists(st.floats(-99, 99), min_size=WIDTH, max_size=WIDTH))
def test_exponentials(values):
    x, (vector, scalar) = np.array(values), np.empty((2, WIDTH))
    assert exponentials(x, vector, scalar) == x.argmax()
    np.testing.assert_allclose([vector, scalar], [np.exp(x)] * 2, rtol=1e-12)


@kernel()
def solve_both_ways(matrices, solutions, matrix, vector):
    size = len(vector)
    simd.factorise(matrices, size)
    simd.substitute(matrices, size, size, solutions)
    factored = numerics.cholesky(matrix, size)
    if factored == size:
        numerics.solve_lower(matrix, vector, size)
        numerics.solve_upper(matrix, vector, size)
    return factored


def test_linear_systems_and_a_singular_one():
    basis, right = RANDOM.normal(size=(WIDTH, 9, 4)), RANDOM.normal(size=(WIDTH, 4))
    basis[-1, :, 3] = basis[-1, :, 0]
    normal = basis.transpose(0, 2, 1) @ basis
    expected = np.linalg.solve(normal[:-1], right[:-1, :, None])[..., 0]
    for chosen, rank in ((WIDTH - 1, 3), (0, 4)):
        matrices, solutions = np.zeros((5, 5, WIDTH)), np.empty((4, WIDTH))
        matrices[:4, :4], matrices[4, :4] = normal.transpose(1, 2, 0), right.T
        vector = right[chosen].copy()
        assert solve_both_ways(matrices, solutions, normal[chosen].copy(), vector) == rank
    np.testing.assert_allclose(vector, expected[0])
    np.testing.assert_allclose(solutions.T[:-1], expected)
    assert solutions[3, -1] == 0  # the repeated variable drops out


@kernel()
def statistics(values):
    mean, variance = numerics.moments(values)
    lowest, highest = numerics.extremes(values)
    tenth, middle = numerics.quantile(numerics.ordered(values), 0.1), numerics.median(values)
    found = mean, variance, lowest, highest, tenth, middle, numerics.dot(values, values)
    return numerics.argsort(values), found


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=300))
def test_sorting_and_statistics(values):
    x = np.array(values) / 7
    order, found = statistics(x)
    assert order.tolist() == np.argsort(x, kind="stable").tolist()
    expected = x.mean(), x.var(), x.min(), x.max(), *np.quantile(x, [0.1, 0.5]), x @ x
    np.testing.assert_allclose(found, expected, atol=1e-12)
