# Compiler built-ins that do not depend on the instruction set.

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)
    int count_trailing_zeros "__builtin_ctzll"(unsigned long long bits)
    int count_set_bits "__builtin_popcountll"(unsigned long long bits)

    const int RELAXED "__ATOMIC_RELAXED"
    const int ACQUIRE "__ATOMIC_ACQUIRE"
    const int RELEASE "__ATOMIC_RELEASE"
    int atomic_load "__atomic_load_n"(const int* address, int order)
    void atomic_store "__atomic_store_n"(int* address, int value, int order)
    int atomic_exchange "__atomic_exchange_n"(int* address, int value, int order)
