"""The one mini-batch training loop: AdamW with warm-up and cosine decay, compiled by JAX."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from skyjury.learning.arrays import Array, Nest
from skyjury.learning.blocks import WIDE_VECTORS
from skyjury.learning.folds import resample

Loss = Callable[..., Any]

# The compiled loop always takes this many batches, gathered beforehand. So one compilation serves any
# number of rows and steps, and a catalogue never has to fit in a GPU's memory.
STEPS_PER_CALL = 100

_MAKING = Lock()


def train(
    loss: Loss,
    parameters: Nest,
    data: Sequence[np.ndarray],
    *,
    steps: int,
    constants: Sequence[Nest] = (),
    batch: int = 256,
    rate: float = 4e-3,
    decay: float = 0.0,
    sample_weight: np.ndarray | None = None,
    rng: np.random.Generator,
    augment: Callable[..., Sequence[np.ndarray]] | None = None,
) -> Nest:
    """Minimise `loss(xp, parameters, *batch, *constants)`, the mean loss of a batch. Returns the parameters.

    `loss` must be a module-level function, since its compiled loop is cached. `parameters` is any nest of
    lists and dicts of float32 arrays; `decay` applies to the matrices among them. The arrays of `data` have
    one row per object, and rows are drawn in proportion to `sample_weight`. `augment(rng, *arrays)` may alter
    the drawn rows.
    """
    import jax

    calls = -(-steps // STEPS_PER_CALL)
    progress = (np.arange(calls * STEPS_PER_CALL) + 0.5) / (calls * STEPS_PER_CALL)
    rates = (rate * np.minimum(progress / 0.05, 1) * (1 + np.cos(np.pi * progress)) / 2).astype(np.float32)
    weight = np.ones(len(data[0])) if sample_weight is None else sample_weight
    needed, queue = STEPS_PER_CALL * batch, np.empty(0, dtype=np.intp)
    zeros = jax.tree.map(np.zeros_like, parameters)
    state = (parameters, np.int32(0), zeros, zeros)
    with _MAKING:
        loop, compiling = _loop(loss)
    for call_rates in rates.reshape(calls, -1):
        while len(queue) < needed:
            queue = np.concatenate([queue, resample(weight, max(len(weight), needed // 16), rng)])
        rows, queue = queue[:needed], queue[needed:]
        drawn: Sequence[np.ndarray] = [array.take(rows, axis=0) for array in data]
        drawn = augment(rng, *drawn) if augment else drawn
        batches = [array.reshape(STEPS_PER_CALL, batch, *array.shape[1:]) for array in drawn]
        arguments = (state, batches, call_rates, np.float32(decay), constants)
        with compiling:  # threads that start together would each compile the same loop
            compiled = loop.lower(*arguments).compile()
        state = jax.block_until_ready(compiled(*arguments))
    return jax.tree.map(np.array, state[0])


@cache
def _loop(loss: Loss) -> tuple[Any, Lock]:
    import jax
    import jax.numpy as jnp
    import optax

    adam = optax.scale_by_adam(b2=0.99)

    def run(state: Nest, batches: Nest, rates: Array, decay: Array, constants: Nest) -> Nest:
        def step(state: Nest, inputs: Nest) -> tuple[Any, None]:
            (parameters, *moments), (batch, rate) = state, inputs
            gradient = jax.grad(lambda p: loss(jnp, p, *batch, *constants))(parameters)
            gradient = optax.tree.scale(1 / jnp.maximum(optax.tree.norm(gradient), 1), gradient)
            change, moments = adam.update(gradient, optax.ScaleByAdamState(*moments))
            parameters = jax.tree.map(
                lambda p, c: p - rate * (c + decay * p if p.ndim > 1 else c), parameters, change
            )
            return (parameters, *moments), None

        return jax.lax.scan(step, state, (batches, rates))[0]

    return jax.jit(run, compiler_options=WIDE_VECTORS), Lock()
