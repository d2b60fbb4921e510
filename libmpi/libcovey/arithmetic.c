//go:build cgo

#include "arithmetic.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* As for Go's floats, a NaN wins, and -0 is less than +0. */
#define NAN_OR(x, y, otherwise) ((x) != (x) ? (x) : (y) != (y) ? (y) : (otherwise))
#define BELOW(x, y) ((x) < (y) || ((x) == (y) && signbit((double)(x))))

#define FIELD(x, y) (op == COVEY_SUM ? (x) + (y) : (x) * (y))
#define REAL(x, y) (op <= COVEY_PROD ? FIELD(x, y) : NAN_OR(x, y, BELOW(x, y) == (op == COVEY_MIN) ? (x) : (y)))

/* The result is volatile so that a store leaves the x87's padding as it is, zero on every rank. */
#define COMBINE(name, type, operation)                                                             \
    static void combine_##name(enum covey_op op, char *dst, const char *a, const char *b, size_t bytes) { \
        volatile union { char bytes[sizeof(type)]; type number; } result = {{0}};                  \
        for (size_t at = 0; at < bytes; at += sizeof(type)) {                                      \
            type x, y;                                                                             \
            memcpy(&x, a + at, sizeof x);                                                          \
            memcpy(&y, b + at, sizeof y);                                                          \
            result.number = operation(x, y);                                                       \
            memcpy(dst + at, (const char *)result.bytes, sizeof x);                                \
        }                                                                                          \
    }

/* A NaN is less than any number, as cmp.Compare has it. */
#define COMPARE(name, type)                                     \
    static int compare_##name(const char *a, const char *b) {   \
        type x, y;                                              \
        memcpy(&x, a, sizeof x);                                \
        memcpy(&y, b, sizeof y);                                \
        return (x > y) - (x < y) + (y != y) - (x != x);         \
    }

#define FLOATING(name, type) COMBINE(name, type, REAL) COMBINE(complex_##name, _Complex type, FIELD) COMPARE(name, type)
#define ENTRIES(name, type, kind, complex_kind) \
    {kind, sizeof(type), COVEY_MAX, combine_##name, compare_##name}, {complex_kind, 2 * sizeof(type), COVEY_PROD, combine_complex_##name, NULL}

FLOATING(extended, long double)
#ifdef __FLT16_MAX__
FLOATING(half, _Float16)
#endif
#ifdef __FLT128_MAX__
FLOATING(quad, _Float128)
#endif

/* A bfloat16 is computed as a float, and rounded to the nearest, with ties to even. */
static uint16_t bfloat(enum covey_op op, uint16_t a, uint16_t b) {
    union { uint32_t bits; float number; } x = {(uint32_t)a << 16}, y = {(uint32_t)b << 16}, result;
    result.number = REAL(x.number, y.number);
    if (result.number != result.number) return (uint16_t)(result.bits >> 16 | 0x40);
    return (uint16_t)((result.bits + 0x7fff + (result.bits >> 16 & 1)) >> 16);
}

#define BFLOAT(x, y) bfloat(op, x, y)
COMBINE(bfloat, uint16_t, BFLOAT)

#ifdef __SIZEOF_INT128__
static __int128 integer(enum covey_op op, __int128 x, __int128 y) {
    switch (op) {
    case COVEY_MIN: return x < y ? x : y;
    case COVEY_MAX: return x > y ? x : y;
    case COVEY_BAND: return x & y;
    case COVEY_BOR: return x | y;
    case COVEY_BXOR: return x ^ y;
    case COVEY_LAND: return x && y;
    case COVEY_LOR: return x || y;
    case COVEY_LXOR: return !x != !y;
    default: return FIELD((unsigned __int128)x, (unsigned __int128)y); /* which wraps round */
    }
}

#define INTEGER(x, y) integer(op, x, y)
COMBINE(integer, __int128, INTEGER)
COMPARE(integer, __int128)
#endif

static const struct covey_number numbers[] = {
    {COVEY_BFLOAT, 2, COVEY_MAX, combine_bfloat, NULL},
    ENTRIES(extended, long double, COVEY_EXTENDED, COVEY_EXTENDED_COMPLEX),
#ifdef __FLT16_MAX__
    ENTRIES(half, _Float16, COVEY_FLOAT, COVEY_COMPLEX),
#endif
#ifdef __FLT128_MAX__
    ENTRIES(quad, _Float128, COVEY_FLOAT, COVEY_COMPLEX),
#endif
#ifdef __SIZEOF_INT128__
    {COVEY_SIGNED, 16, COVEY_LXOR, combine_integer, compare_integer},
#endif
};

const struct covey_number *covey_find_number(enum covey_kind kind, size_t size) {
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (numbers[i].kind == kind && numbers[i].size == size) return &numbers[i];
    return NULL;
}

void covey_combine(const struct covey_number *number, enum covey_op op, char *dst, const char *a, const char *b, size_t bytes) {
    number->combine(op, dst, a, b, bytes);
}

int covey_compare(const struct covey_number *number, const char *a, const char *b) { return number->compare(a, b); }
