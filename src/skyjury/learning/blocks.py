"""Row-wise array code in bulk: NumPy for few rows, compiled blocks of one shape for many."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, reduce
from operator import iadd
from threading import Lock
from typing import Any

import numpy as np

from skyjury.learning.arrays import Array, Nest
from skyjury.learning.parallel import run_all

BLOCK = 256  # rows whose intermediate arrays stay in a core's cache
BLOCKS_PER_CALL = 16
COMPILE_FROM = 20_000
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}  # bits, if the processor has them; the default is 256

_COMPILING = Lock()
_JOB_ROWS: ContextVar[int] = ContextVar("rows of the whole job", default=0)


@contextmanager
def part_of(rows: int) -> Iterator[None]:
    """Tell `map_rows` how large the whole job is, so that a survey in many small files is compiled too."""
    token = _JOB_ROWS.set(max(rows, _JOB_ROWS.get()))
    try:
        yield
    finally:
        _JOB_ROWS.reset(token)


def chunks(rows: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover the rows."""
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def map_rows(
    function: Callable[..., Any], parameters: Nest, *arrays: np.ndarray, compile_from: float = COMPILE_FROM
) -> Nest:
    """`function(xp, parameters, *arrays)`, which returns an array or a dict of them, one row per input row.

    Below `compile_from` rows it runs on NumPy, since importing JAX and compiling take seconds. From
    there it is compiled, once for any number of rows, so `function` must be hashable and equal from call to
    call, and `parameters` a nest of arrays.
    """
    rows = len(arrays[0])
    call: Callable[..., Any]
    if max(rows, _JOB_ROWS.get() if rows > BLOCK else 0) < compile_from:
        size, call = BLOCK, partial(function, np, parameters)
    else:
        size, call = BLOCK * BLOCKS_PER_CALL, _compile(function, parameters, arrays)
    parts = run_all([partial(call, *[array[at] for array in arrays]) for at in chunks(max(rows, 1), size)])
    if isinstance(parts[0], dict):
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return np.concatenate(parts)


def sum_over(xp: Any, term: Callable[..., Any], *arrays: Array) -> Nest:
    """The sum of `term` over the arrays' first axis, as a loop: written out, XLA would store each term."""
    if xp is np:
        return reduce(iadd, map(term, *arrays))
    import jax

    zero = xp.zeros_like(term(*[array[0] for array in arrays]))
    return jax.lax.scan(lambda total, row: (total + term(*row), None), zero, arrays, unroll=4)[0]


def _compile(
    function: Callable[..., Any], parameters: Nest, arrays: tuple[np.ndarray, ...]
) -> Callable[..., Any]:
    import jax

    def blocks(array: np.ndarray) -> np.ndarray:
        if lacking := BLOCK * BLOCKS_PER_CALL - len(array):
            array = np.concatenate([array, np.repeat(array[-1:], lacking, axis=0)])
        return array.reshape(BLOCKS_PER_CALL, BLOCK, *array.shape[1:])

    parameters = jax.device_put(parameters)
    with _COMPILING:
        compiled = _blockwise(function).lower(parameters, [blocks(array[:1]) for array in arrays]).compile()

    def call(*part: np.ndarray) -> Nest:
        result = compiled(parameters, [blocks(array) for array in part])
        return jax.tree.map(lambda a: np.asarray(a).reshape(-1, *a.shape[2:])[: len(part[0])], result)

    return call


@cache
def _blockwise(function: Callable[..., Any]) -> Any:
    import jax
    import jax.numpy as jnp

    def run(parameters: Nest, arrays: Nest) -> Nest:
        with jax.default_matmul_precision("float32"):  # a GPU would otherwise round to 10 bits
            return jax.lax.map(lambda block: function(jnp, parameters, *block), arrays)

    # Each core works on its own blocks, so splitting a block between the cores only adds waiting.
    return jax.jit(
        run, compiler_options=WIDE_VECTORS | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
    )


def argmax(xp: Any, values: Array) -> Nest:
    """Of each row. XLA's own uses no vector instructions."""
    if xp is np:
        return np.argmax(values, axis=1)
    from_end = np.arange(values.shape[1], 0, -1, dtype=np.float32)
    first = xp.max(xp.where(values == xp.max(values, axis=1, keepdims=True), from_end, 1), axis=1)
    return values.shape[1] - first.astype(np.int32)
