# Linux's NUMA system calls, made directly so that libnuma is not needed.

cdef extern from "sys/syscall.h" nogil:
    const long SYS_getcpu
    const long SYS_move_pages

cdef extern from "unistd.h" nogil:
    long syscall(long number, ...)


cdef inline int get_current_node() noexcept nogil:
    cdef unsigned int node = 0
    syscall(SYS_getcpu, NULL, &node, NULL)
    return node
