"""Training an autoencoder once for all the detectors that start from it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")

_trained: ContextVar[dict[Hashable, Any] | None] = ContextVar("autoencoders", default=None)


@contextmanager
def sharing_autoencoders() -> Iterator[None]:
    """Inside the block, fits with the same rows, settings and seed share their autoencoder."""
    token = _trained.set({})
    try:
        yield
    finally:
        _trained.reset(token)


def shared(key: Hashable, train: Callable[[], Result]) -> Result:
    trained = _trained.get()
    if trained is None:
        return train()
    if key not in trained:
        trained[key] = train()
    return trained[key]
