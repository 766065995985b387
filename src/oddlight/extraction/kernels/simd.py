"""Several numbers that kernels handle as one, in the processor's vector registers.

The compiler vectorises a loop only when its steps are independent, which those of a filter, a
factorisation or an optimiser are not. Running eight of them side by side, at eight frequencies or
from eight starting points, costs little more than running one.

Lanes add, subtract, multiply and divide with each other and with scalars. There are `WIDTH` of them
in double precision and `SINGLE_WIDTH` in single. An array is read and written in rows of that many,
whatever its shape; it must be contiguous, and bounds are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from oddlight.extraction.kernels.numerics import within_half_turn
from oddlight.parallel import helper

WIDTH = 8
# Sixteen fill an AVX-512 register. On other processors the periodogram's sums would spill.
_PROCESSOR = cpu_target.target_context.codegen().magic_tuple()[2]
SINGLE_WIDTH = 16 if "+avx512f" in _PROCESSOR else WIDTH
_LINE = 64  # bytes
RAMP = np.arange(float(WIDTH))
Lanes = Any  # has no counterpart outside compiled code
_intrinsic: Any = intrinsic  # its functions lose their first argument, unknown to type checkers


class _LanesType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.width = dtype, SINGLE_WIDTH if dtype == types.float32 else WIDTH
        super().__init__(f"lanes_{dtype}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _widened(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> Any:
    """`value` as lanes: itself, or a scalar repeated."""
    if kind == lanes:
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    empty = ir.Constant(context.get_value_type(lanes), None)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * lanes.width)


def _elementwise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Teach Numba `function` for any mix of scalars and one kind of lanes."""

    def result(*kinds: Any) -> Any:
        lanes = {kind for kind in kinds if not isinstance(kind, types.Number)}
        only = lanes.pop() if len(lanes) == 1 else None
        return only if isinstance(only, _LanesType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(
            builder, *(_widened(context, builder, *p, signature.return_type) for p in pairs)
        )

    typers: dict[int, Any] = {1: lambda a: result(a), 2: lambda a, b: result(a, b)}
    type_callable(function)(lambda _context: typers[arity])
    lower_builtin(function, *[_LanesType] * arity)(lower)
    if arity == 2:
        lower_builtin(function, _LanesType, types.Number)(lower)
        lower_builtin(function, types.Number, _LanesType)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        bits = 32 if isinstance(a.type.element, ir.FloatType) else 64
        shape, full_name = ir.FunctionType(a.type, [a.type]), f"llvm.{name}.v{a.type.count}f{bits}"
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, full_name), [a])

    return emit


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger in each lane; `b` where either is NaN."""


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller in each lane; `b` where either is NaN."""


def sqrt(a: Lanes) -> Lanes:
    """The square roots."""


def log(a: Lanes) -> Lanes:
    """The natural logarithms, at the cost of eight calls to the C library."""


def nearest_whole(a: Lanes) -> Lanes:
    """Each lane rounded."""


def flipped(a: Lanes) -> Lanes:
    """The lanes in reverse order."""


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _elementwise(getattr(operator, _name), 2, _arithmetic(_instruction))
    _elementwise(getattr(operator, f"i{_name}"), 2, _arithmetic(_instruction))
_elementwise(operator.neg, 1, lambda builder, a: builder.fneg(a))
_elementwise(maximum, 2, _choice(">"))
_elementwise(minimum, 2, _choice("<"))
_elementwise(abs, 1, _llvm("fabs"))
_elementwise(sqrt, 1, _llvm("sqrt"))
_elementwise(log, 1, _llvm("log"))
_elementwise(nearest_whole, 1, _llvm("rint"))
_elementwise(flipped, 1, lambda builder, a: _shuffled(builder, a, list(range(a.type.count))[::-1]))


def _row(context: Any, builder: Any, array: Any, kind: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = context.get_value_type(_LanesType(kind.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row], source_etype=vector)


@_intrinsic
def get(_typing: Any, array: Any, row: Any) -> Lanes:
    """One row of lanes from a flat view of `array`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, values[0], array, values[1]), align=4)

    return (_LanesType(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@_intrinsic
def put(_typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Write `value`, which may be a scalar, to the row that `get` reads."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        lanes = _widened(context, builder, values[2], value, _LanesType(array.dtype))
        builder.store(lanes, _row(context, builder, values[0], array, values[1]), align=4)

    return (types.void(array, types.intp, value), emit) if array.layout == "C" else None


@_intrinsic
def spread(_typing: Any, array: Any, index: Any) -> Lanes:
    """`array.flat[index]` in every lane. Unlike indexing, it spends no time on a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        value = builder.load(builder.gep(data, [values[1]]))
        return _widened(context, builder, value, array.dtype, signature.return_type)

    return (_LanesType(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@_intrinsic
def repeated(_typing: Any, value: Any) -> Lanes:
    """A float in every lane, at its own precision."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widened(context, builder, values[0], value, signature.return_type)

    return _LanesType(value)(value), emit


@_intrinsic
def lane(_typing: Any, lanes: Any, index: Any) -> Any:
    """The value in one lane."""
    return lanes.dtype(lanes, types.intp), lambda _c, builder, _s, v: builder.extract_element(*v)


@_intrinsic
def if_less(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Lanes:
    """`then` in the lanes where `a < b`, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        left, right, yes, no = (_widened(context, builder, *pair, a) for pair in pairs)
        return builder.select(builder.fcmp_ordered("<", left, right), yes, no)

    return a(a, b, then, otherwise), emit


@_intrinsic
def any_above(_typing: Any, lanes: Any, limit: Any) -> Any:
    """Whether some lane exceeds `limit`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(
            ">", values[0], _widened(context, builder, values[1], limit, lanes)
        )
        bits = ir.IntType(lanes.width)
        return builder.icmp_unsigned("!=", builder.bitcast(above, bits), bits(0))

    return types.boolean(lanes, limit), emit


@_intrinsic
def _power_of_two(_typing: Any, whole: Any) -> Lanes:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        # Adding 2⁵² leaves the biased exponent in the low bits, ready to be shifted into place.
        kind, integers = values[0].type, ir.VectorType(ir.IntType(64), WIDTH)
        biased = builder.fadd(values[0], ir.Constant(kind, [2.0**52 + 1023] * WIDTH))
        bits = builder.shl(builder.bitcast(biased, integers), ir.Constant(integers, [52] * WIDTH))
        return builder.bitcast(bits, kind)

    return whole(whole), emit


@helper(forceinline=True)
def exp(x: Lanes) -> Lanes:
    """exp(x) in double precision, to 10⁻¹², clamped to exp(±100)."""
    x = minimum(maximum(x, -100.0), 100.0)
    whole = nearest_whole(x * 1.4426950408889634)
    r = x - whole * 0.6931471805599453
    r2 = r * r
    low = 1 + r + r2 * (1 / 2 + r * (1 / 6))
    middle = 1 / 24 + r * (1 / 120) + r2 * (1 / 720 + r * (1 / 5040))
    high = 1 / 40320 + r * (1 / 362880) + r2 * (1 / 3628800)
    return (low + r2 * r2 * (middle + r2 * r2 * high)) * _power_of_two(whole)


@helper(forceinline=True)
def unit_circle(turns: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and sine of 2π·turns, to 10⁻¹¹ in double precision."""
    return within_half_turn(turns - nearest_whole(turns))


@helper()
def aligned(size: int, dtype: Any) -> np.ndarray:
    """An empty array that starts a cache line: a row that straddles two loads half as fast."""
    room = np.empty(size + _LINE // 4, dtype)
    skipped = -np.int64(room.ctypes.data) % _LINE // room.itemsize
    return room[skipped : skipped + size]


def aligned_copy(array: np.ndarray) -> np.ndarray:
    """A contiguous copy that starts a cache line, made outside a kernel."""
    room = np.empty(array.nbytes + _LINE, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, room, -room.ctypes.data % _LINE)
    copy[...] = array
    return copy


@helper()
def best_lane(values: Lanes) -> int:
    """The first lane with the highest value, NaN counting as the lowest."""
    best, highest = 0, -math.inf
    for i in range(WIDTH):
        if lane(values, i) > highest:
            best, highest = i, lane(values, i)
    return best


@helper()
def factorise(matrix: np.ndarray, size: int) -> None:
    """Cholesky-factor eight systems at once, and substitute forwards.

    `matrix` has shape (width, width, 8), with the lower triangle in its first `size` rows and the
    right-hand side b in row `size`. Afterwards these hold L, with its diagonal inverted, and L⁻¹b.
    A variable that the earlier ones already determine gets 0 on the diagonal, and so drops out.
    """
    width = matrix.shape[1]
    for j in range(size):
        diagonal = pivot = get(matrix, j * width + j)
        for k in range(j):
            pivot -= get(matrix, j * width + k) * get(matrix, j * width + k)
        inverse = if_less(1e-10 * diagonal + 1e-100, pivot, 1 / sqrt(pivot), 0.0)
        put(matrix, j * width + j, inverse)
        for i in range(j + 1, size + 1):
            rest = get(matrix, i * width + j)
            for k in range(j):
                rest -= get(matrix, i * width + k) * get(matrix, j * width + k)
            put(matrix, i * width + j, rest * inverse)


@helper()
def substitute(matrix: np.ndarray, size: int, used: int, solution: np.ndarray) -> None:
    """After `factorise`, solve the system of the first `used` variables alone."""
    width = matrix.shape[1]
    for i in range(used - 1, -1, -1):
        rest = get(matrix, size * width + i)
        for k in range(i + 1, used):
            rest -= get(matrix, k * width + i) * get(solution, k)
        put(solution, i, rest * get(matrix, i * width + i))
