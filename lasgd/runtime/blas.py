"""Limits BLAS to one thread, so that its threads neither change a result nor compete with the kernels' threads."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy  # noqa: F401  (threadpoolctl only finds NumPy's BLAS once it is loaded)
from threadpoolctl import ThreadpoolController

# The limit is process-wide, so without a lock two overlapping Python threads would restore the wrong value.
_LIMIT_LOCK = threading.RLock()
os.register_at_fork(before=_LIMIT_LOCK.acquire, after_in_parent=_LIMIT_LOCK.release, after_in_child=_LIMIT_LOCK.release)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    with _LIMIT_LOCK, _find_blas_libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _find_blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
