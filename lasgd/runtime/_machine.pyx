"""Queries the processor's instruction sets, and queries and sets the state of the OpenMP runtime."""

from cython.parallel cimport parallel
from openmp cimport omp_get_max_threads, omp_get_num_procs, omp_set_num_threads


cdef extern from "omp.h" nogil:
    int omp_get_proc_bind()
    int omp_get_num_places()
    int omp_get_place_num_procs(int place)
    void omp_get_place_proc_ids(int place, int* ids)
    int omp_pause_resource_all(int pause_type)
    const int omp_pause_soft

cdef extern from *:
    """
    #ifdef __x86_64__
    #define SUPPORTS __builtin_cpu_supports
    #else
    #define SUPPORTS(feature) 0
    #endif
    """
    bint has_avx2 '(SUPPORTS("avx2") && SUPPORTS("fma"))'
    bint has_avx512 '(SUPPORTS("avx512dq") && SUPPORTS("avx512vl") && SUPPORTS("avx512bw"))'

INITIAL_THREAD_LIMIT = omp_get_max_threads()


def get_supported_instruction_sets() -> list[str]:
    """Returns the instruction sets that have a kernel build and that this processor supports, slowest first."""
    supported = {"baseline": True, "avx2": has_avx2, "avx512": has_avx512}
    return [name for name in supported if supported[name]]


def get_thread_limit() -> int:
    """Returns OpenMP's thread limit for the calling thread, which threadpoolctl sets."""
    return omp_get_max_threads()


def initialize_thread(int thread_limit) -> None:
    """Sets the calling thread's limit, and runs its first parallel region, at which libgomp may pin it."""
    with nogil, parallel(num_threads=1):
        omp_get_max_threads()
    omp_set_num_threads(thread_limit)


def get_cpu_count() -> int:
    """Returns the CPU count of the affinity mask before any pinning."""
    return omp_get_num_procs()


def get_place_cpus() -> list[int]:
    """Returns the CPUs of all OpenMP places. There are none unless the threads are pinned."""
    cdef int[::1] ids
    cpus = []
    for place in range(omp_get_num_places()):
        ids = memoryview(bytearray(sizeof(int) * omp_get_place_num_procs(place))).cast("i")
        omp_get_place_proc_ids(place, &ids[0])
        cpus += ids
    return cpus


def are_threads_pinned() -> bool:
    return omp_get_proc_bind() != 0


def stop_idle_threads() -> None:
    omp_pause_resource_all(omp_pause_soft)
