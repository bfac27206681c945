# Spin locks with back-off, so that a waiting thread yields its core to the thread that it waits for.
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, nanosleep, timespec

from lasgd.runtime.native.intrinsics cimport ACQUIRE, RELAXED, RELEASE, atomic_exchange, atomic_load, atomic_store


cdef extern from "sched.h" nogil:
    int sched_yield()


cdef inline void back_off(int attempt_count) noexcept nogil:
    """Call after each failed attempt. It spins, then yields, then sleeps, since most waits are shorter than a sleep."""
    cdef timespec sleep_time = timespec(0, 20_000)
    if attempt_count > 400:
        nanosleep(&sleep_time, NULL)
    elif attempt_count > 20:
        sched_yield()


cdef inline bint try_acquire(int* lock) noexcept nogil:
    return not atomic_exchange(lock, True, ACQUIRE)


cdef inline void acquire(int* lock) noexcept nogil:
    cdef int attempt_count = 0
    while atomic_load(lock, RELAXED) or not try_acquire(lock):
        attempt_count += 1
        back_off(attempt_count)


cdef inline void release(int* lock) noexcept nogil:
    atomic_store(lock, False, RELEASE)


cdef inline double get_monotonic_seconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec
