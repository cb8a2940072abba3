/* Compiler attributes and the few helpers that every folder uses. */
#ifndef BCJ_BASE_MACROS_H
#define BCJ_BASE_MACROS_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BCJ_NODISCARD __attribute__((warn_unused_result))
#define BCJ_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define BCJ_INLINE static inline __attribute__((always_inline))
#define BCJ_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define BCJ_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Without the empty statement, gcc drops a loop or a function that only prefetches. */
#define BCJ_PREFETCH(address)                                                                                          \
    ({                                                                                                                 \
        __builtin_prefetch(address);                                                                                   \
        __asm__ volatile("");                                                                                          \
    })
/* The rows by which a loop over random places prefetches ahead. */
#define BCJ_PREFETCH_ROWS 96
/* A table beyond this size is not expected in a core's own cache. */
#define BCJ_CACHED_BYTES ((size_t)1 << 20)

/* Compiles a function once per instruction set; the loader picks. ThreadSanitizer cannot run the resolvers, and
 * clang before 17 does not know these names. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__) && !defined(__clang__) &&   \
    __GNUC__ >= 12
#define BCJ_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define BCJ_CLONES
#endif

#define BCJ_COUNT(array) (sizeof(array) / sizeof *(array)) // NOLINT(bugprone-sizeof-expression): may be of pointers
#define BCJ_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BCJ_MAX(a, b) ((a) > (b) ? (a) : (b))
#define BCJ_KIB ((size_t)1 << 10)
#define BCJ_MIB ((size_t)1 << 20)
#define BCJ_GIB ((size_t)1 << 30)

__extension__ typedef __int128 bcj_int128;
__extension__ typedef unsigned __int128 bcj_uint128;

/* Borrowed bytes. */
typedef struct {
    const uint8_t *data;
    size_t size;
} bcj_bytes;

/* `alignment` is a power of two. */
BCJ_INLINE size_t bcj_align_up(size_t size, size_t alignment) { return (size + alignment - 1) & ~(alignment - 1); }

BCJ_INLINE uint64_t bcj_divide_up(uint64_t n, uint64_t by) { return n / by + (n % by != 0); }

/* The number of bits that hold `value`: 0 for 0. */
BCJ_INLINE unsigned bcj_bit_width(uint64_t value) { return value ? 64 - (unsigned)__builtin_clzll(value) : 0; }

BCJ_INLINE uint32_t bcj_load32(const void *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

BCJ_INLINE uint64_t bcj_load64(const void *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

#endif
