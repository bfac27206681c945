"""Collective and point-to-point communication among the ranks of a fit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from lasgd.mpi.failures import abort_job_at_exit, is_collective, mark_collective, wait_for_ranks
from lasgd.mpi.library import MPI, pkl5
from lasgd.runtime._machine import get_supported_instruction_sets
from lasgd.runtime.arrays import Array
from lasgd.runtime.kernels import get_instruction_set
from lasgd.runtime.threads import get_default_thread_count

type Requests = list[Any]

# Before version 4, MPI stores a message's length in 31 bits.
_MAX_MESSAGE_BYTES = 1 << 30


class Communicator:
    """Rank 0 is the root. Objects of any size are pickled, with their arrays sent out of band."""

    def __init__(self, comm: Any) -> None:
        comm = MPI.COMM_WORLD if comm is None else comm
        # A duplicate keeps these messages apart from the caller's.
        duplicate, request = comm.Idup()
        wait_for_ranks(request, comm)
        self._comm = pkl5.Intracomm(duplicate)
        self.rank: int = self._comm.rank
        self.size: int = self._comm.size
        self.is_root = self.rank == 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _trace: object) -> None:
        # A signal handler can exit between two messages, and even with status 0 the other ranks would wait forever.
        if isinstance(error, SystemExit) and not is_collective(error):
            abort_job_at_exit(1)
        self._comm.Free()

    def all_gather[T](self, value: T) -> list[T]:
        return list(self._comm.allgather(value))

    def all_gather_lazily[T](self, value: T) -> Iterator[T]:
        """As `all_gather`, for values too large to hold all at once. Every rank must exhaust the iterator."""
        for rank in range(self.size):
            received = self._comm.bcast(value if rank == self.rank else None, rank)
            yield value if rank == self.rank else received

    def gather_lazily[T](self, value: T) -> Iterator[T] | None:
        """The root gets an iterator over the ranks' values, which it must exhaust. The other ranks get None."""
        if not self.is_root:
            self._comm.send(value, 0)
            return None
        return (self._comm.recv(source=rank) if rank else value for rank in range(self.size))

    def scatter[T](self, values: list[T] | None) -> T:
        value: T = self._comm.scatter(values)
        return value

    def shift[T](self, value: T, distance: int) -> T:
        """Sends `value` to the rank `distance` above, and returns the value of the rank `distance` below."""
        target, source = (self.rank + distance) % self.size, (self.rank - distance) % self.size
        received: T = self._comm.sendrecv(value, target, source=source) if distance else value
        return received

    def all_reduce(self, counts: Array) -> Array:
        sums = counts.copy()
        self._comm.Allreduce(MPI.IN_PLACE, sums)
        return sums

    def start_send(self, arrays: list[Array], target: int) -> Requests:
        return [self._comm.Isend(message, target % self.size) for message in _split_into_messages(arrays)]

    def start_receive(self, arrays: list[Array], source: int) -> Requests:
        """Messages from one rank arrive in the order in which they were sent."""
        return [self._comm.Irecv(message, source % self.size) for message in _split_into_messages(arrays)]

    def wait_all(self, requests: Requests) -> None:
        MPI.Request.Waitall(requests)

    @contextmanager
    def propagate_errors(self) -> Iterator[None]:
        """If the block fails on any rank, all raise the lowest such rank's error. The block must not communicate."""
        local_error = None
        try:
            yield
        except (Exception, SystemExit) as error:
            local_error = error
        for rank, rank_error in enumerate(self.all_gather(local_error)):
            if rank_error is not None:
                raise mark_collective(local_error if rank == self.rank and local_error is not None else rank_error)

    def choose_instruction_set(self) -> str:
        """The narrowest of the ranks' instruction sets."""
        with self.propagate_errors():
            local_name = get_instruction_set()
        names = self.all_gather(local_name)
        return next(name for name in get_supported_instruction_sets() if name in names)

    def choose_thread_count(self) -> int:
        """The default thread count, divided among the ranks that can run on the same cores."""
        affinities = self.all_gather((MPI.Get_processor_name(), os.sched_getaffinity(0)))
        colocated_count = 1 if "OMP_NUM_THREADS" in os.environ else affinities.count(affinities[self.rank])
        return max(get_default_thread_count() // colocated_count, 1)


def _split_into_messages(arrays: list[Array]) -> Iterator[Array]:
    for array in arrays:
        content = array.reshape(-1).view(np.uint8)
        for start in range(0, len(content), _MAX_MESSAGE_BYTES):
            yield content[start : start + _MAX_MESSAGE_BYTES]
