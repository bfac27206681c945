"""The loops of the row-buffer microbenchmark (Gülcan, Appendix B). A chunk is one cache line of 16 integers."""

from libc.stdint cimport int64_t, uint32_t, uintptr_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from *:
    """
    #if defined(__x86_64__)
    #define CAN_FLUSH_LINES 1
    #define flush_line(address) __asm__ volatile("clflush (%0)" : : "r"(address) : "memory")
    #define wait_for_flushes() __asm__ volatile("mfence" : : : "memory")
    #define wait_for_loads() __asm__ volatile("lfence" : : : "memory")
    #elif defined(__aarch64__)
    #define CAN_FLUSH_LINES 1
    #define flush_line(address) __asm__ volatile("dc civac, %0" : : "r"(address) : "memory")
    #define wait_for_flushes() __asm__ volatile("dsb sy" : : : "memory")
    #define wait_for_loads() __asm__ volatile("dsb ld; isb" : : : "memory")
    #else
    #define CAN_FLUSH_LINES 0
    #define flush_line(address)
    #define wait_for_flushes()
    #define wait_for_loads()
    #endif
    /* An optimizer sees through any C expression that is always 0, and removes the dependency. */
    static inline uintptr_t get_dependent_zero(uintptr_t value) {
        uintptr_t copy = value;
        __asm__ volatile("" : "+r"(copy));
        return value - copy;
    }
    #define load_volatile(address) (*(const volatile uint32_t *)(address))
    """
    const bint CAN_FLUSH_LINES
    void flush_line(const uint32_t *address) nogil
    void wait_for_flushes() nogil
    void wait_for_loads() nogil
    uintptr_t get_dependent_zero(uintptr_t value) nogil
    uint32_t load_volatile(const uint32_t *address) nogil

CAN_FLUSH = CAN_FLUSH_LINES


def visit_chunks(uint32_t[:, ::1] chunks, const uint32_t[::1] order) -> int:
    """Reads and writes each chunk in `order`. The addresses are known in advance, so the loads can overlap."""
    cdef uint32_t product = 1
    cdef Py_ssize_t step
    with nogil:
        for step in range(order.shape[0]):
            chunks[order[step], 0] *= product
            product = chunks[order[step], 0]
    return product


def chase_pointers(uint32_t[:, ::1] chunks, uint32_t chunk, Py_ssize_t step_count) -> int:
    """Reads and writes `step_count` chunks, starting at index `chunk`, and returns the index of the next one.

    The second element of each chunk is the index of the next, so no load can start before the previous one ends.
    """
    cdef uint32_t product = 1
    cdef Py_ssize_t _
    with nogil:
        for _ in range(step_count):
            chunks[chunk, 0] *= product
            product, chunk = chunks[chunk, 0], chunks[chunk, 1]
    return chunk


def flush_chunks(const uint32_t[:, ::1] chunks, const uint32_t[::1] order) -> None:
    """Evicts each chunk in `order` from all caches."""
    cdef Py_ssize_t step
    with nogil:
        for step in range(order.shape[0]):
            flush_line(&chunks[order[step], 0])
        wait_for_flushes()


cdef inline int64_t read_nanoseconds() noexcept nogil:
    """Reads the clock after all earlier loads have ended, and before any later load starts."""
    cdef timespec time
    wait_for_loads()
    clock_gettime(CLOCK_MONOTONIC, &time)
    wait_for_loads()
    return <int64_t>time.tv_sec * 1_000_000_000 + time.tv_nsec


def time_load_pairs(
    const uint32_t[:, ::1] chunks, const uint32_t[:, ::1] pairs, bint is_dependent, float[:, ::1] nanoseconds
) -> None:
    """Flushes and loads the two chunks of each of `pairs`, once per column of `nanoseconds`, and stores the durations.

    The loads overlap unless `is_dependent`, which makes the second address depend on the first value.
    """
    cdef const uint32_t *first
    cdef const uint32_t *second
    cdef uint32_t value
    cdef int64_t start_time
    cdef Py_ssize_t pair, round_index
    with nogil:
        for pair in range(pairs.shape[0]):
            first, second = &chunks[pairs[pair, 0], 0], &chunks[pairs[pair, 1], 0]
            for round_index in range(nanoseconds.shape[1]):
                flush_line(first)
                flush_line(second)
                wait_for_flushes()
                start_time = read_nanoseconds()
                value = load_volatile(first)
                load_volatile(second + get_dependent_zero(value) if is_dependent else second)
                nanoseconds[pair, round_index] = read_nanoseconds() - start_time
