/* Vector primitives at the native width of the instruction set being compiled for. */
#ifndef LASGD_SIMD_H
#define LASGD_SIMD_H

#include <stdint.h>
#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#if LANES == 16 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* Kernels pass sizes as constants to inline functions, and rely on inlining to specialize the code for each. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define PRIMITIVE static CYTHON_INLINE

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4)));

/* `count` is 4, 8 or at least LANES. Lanes beyond it read as zero and are not written. */
PRIMITIVE vec load(const float *source, int count) {
#if LANES == 16
    if (count == 4) return _mm512_zextps128_ps512(_mm_loadu_ps(source));
    if (count == 8) return _mm512_zextps256_ps512(_mm256_loadu_ps(source));
#elif LANES == 8
    if (count == 4) return _mm256_zextps128_ps256(_mm_loadu_ps(source));
#endif
    return *(const vec *)source;
}

/* Loads `count` floats, from 1 to LANES, and reads no memory beyond them. */
PRIMITIVE vec load_partial(const float *source, int count) {
#if LANES == 16
    return _mm512_maskz_loadu_ps((1 << count) - 1, source);
#elif LANES == 8
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(source, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lanes));
#else
    return (vec){source[0], count > 1 ? source[1] : 0, count > 2 ? source[2] : 0, count > 3 ? source[3] : 0};
#endif
}

/* Loads the elements at eight indices, or at four if LANES is 4. */
PRIMITIVE vec gather(const float *source, const int32_t *indices) {
#if LANES > 4
    return (vec){source[indices[0]], source[indices[1]], source[indices[2]], source[indices[3]],
                 source[indices[4]], source[indices[5]], source[indices[6]], source[indices[7]]};
#else
    return (vec){source[indices[0]], source[indices[1]], source[indices[2]], source[indices[3]]};
#endif
}

PRIMITIVE void store(float *target, vec x, int count) {
#if LANES == 16
    if (count == 4) return _mm_storeu_ps(target, _mm512_castps512_ps128(x));
    if (count == 8) return _mm256_storeu_ps(target, _mm512_castps512_ps256(x));
#elif LANES == 8
    if (count == 4) return _mm_storeu_ps(target, _mm256_castps256_ps128(x));
#endif
    *(vec *)target = x;
}

PRIMITIVE vec splat(float x) { return x - (vec){0}; }

PRIMITIVE float get_first_lane(vec x) { return x[0]; }

/* a * b + c, fused if the instruction set has FMA. */
PRIMITIVE float madd(float a, float b, float c) {
#ifdef __FP_FAST_FMAF
    return __builtin_fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

PRIMITIVE vec vmadd(vec a, vec b, vec c) {
#if LANES == 16
    return _mm512_fmadd_ps(a, b, c);
#elif LANES == 8
    return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

#if LANES == 16
#define INTRINSIC(name) _mm512_##name##_ps
#elif LANES == 8
#define INTRINSIC(name) _mm256_##name##_ps
#elif defined(__x86_64__)
#define INTRINSIC(name) _mm_##name##_ps
#else
#define INTRINSIC(name) v##name##q_f32
#endif

PRIMITIVE vec vmax(vec a, vec b) { return INTRINSIC(max)(a, b); }

PRIMITIVE vec vsqrt(vec x) { return INTRINSIC(sqrt)(x); }

/* Returns a mask in which bit i is set if a[i] >= b[i]. */
PRIMITIVE unsigned compare_greater_equal(vec a, vec b) {
#if LANES == 16
    return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
#elif defined(__x86_64__)
    return INTRINSIC(movemask)((vec)(a >= b));
#else
    return vaddvq_u32(vcgeq_f32(a, b) & (uint32x4_t){1, 2, 4, 8});
#endif
}

/* Returns a mask in which bit i is set if source[i] equals `byte`, for 64 bytes. */
PRIMITIVE uint64_t match_bytes(const uint8_t *source, uint8_t byte) {
#if LANES == 16
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(source), _mm512_set1_epi8(byte));
#elif defined(__x86_64__)
    typedef uint8_t bytes __attribute__((vector_size(4 * LANES), aligned(1)));
    uint64_t mask = 0;
    for (int offset = 0; offset < 64; offset += 4 * LANES) {
#if LANES == 8
        uint32_t bits = _mm256_movemask_epi8((__m256i)(*(const bytes *)(source + offset) == byte));
#else
        uint32_t bits = _mm_movemask_epi8((__m128i)(*(const bytes *)(source + offset) == byte));
#endif
        mask |= (uint64_t)bits << offset;
    }
    return mask;
#else
    uint8x16_t bits[4], weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    for (int index = 0; index < 4; index++)
        bits[index] = vceqq_u8(vld1q_u8(source + 16 * index), vdupq_n_u8(byte)) & weights;
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#endif
}

/* One stage of a transpose: interleaves the lower halves of a and b (a[0], b[0], a[1], b[1], ...), or the upper halves
 * if `upper` is set. AVX2 has no such instruction, so there stage 0 concatenates the halves, and the later stages
 * interleave within each 128 bits. All stages together give the same permutation. */
PRIMITIVE vec zip_lanes(vec a, vec b, int upper, int stage) {
#if LANES == 16
    __m512i lower = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return _mm512_permutex2var_ps(a, _mm512_add_epi32(lower, _mm512_set1_epi32(8 * upper)), b);
#elif LANES == 8
    if (stage) return upper ? _mm256_unpackhi_ps(a, b) : _mm256_unpacklo_ps(a, b);
    return upper ? _mm256_permute2f128_ps(a, b, 0x31) : _mm256_permute2f128_ps(a, b, 0x20);
#else
    return upper ? (vec){a[2], b[2], a[3], b[3]} : (vec){a[0], b[0], a[1], b[1]};
#endif
}

PRIMITIVE vec swap_halves(vec x) {
#if LANES == 16
    return _mm512_shuffle_f32x4(x, x, 0x4e);
#elif LANES == 8
    return _mm256_permute2f128_ps(x, x, 1);
#else
    return (vec){x[2], x[3], x[0], x[1]};
#endif
}

/* Returns the sum of the first `count` lanes, by repeatedly adding the upper half to the lower half. */
PRIMITIVE float reduce_sum(vec x, int count) {
    typedef float quad __attribute__((vector_size(16)));
#if LANES == 16
    __m256 y = _mm512_castps512_ps256(x);
    if (count > 8) y += _mm512_extractf32x8_ps(x, 1);
#elif LANES == 8
    __m256 y = x;
#endif
#if LANES > 4
    quad z = _mm256_castps256_ps128(y);
    if (count > 4) z += _mm256_extractf128_ps(y, 1);
#else
    quad z = x;
#endif
    z += (quad){z[2], z[3], z[2], z[3]};
    return z[0] + z[1];
}

/* Makes this thread treat subnormal numbers as zero; returns the mode for restore_float_mode(). */
PRIMITIVE uint64_t flush_subnormals(void) {
    uint64_t mode = 0;
#if defined(__x86_64__)
    mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    __asm__ volatile("msr fpcr, %0" : : "r"(mode | 1 << 24));
#endif
    return mode;
}

PRIMITIVE void restore_float_mode(uint64_t mode) {
#if defined(__x86_64__)
    _mm_setcsr(mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#endif
}

#endif
