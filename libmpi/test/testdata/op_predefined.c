/* Every predefined operation on every type: C's own result where it is defined, else MPI_ERR_OP.
 * ranks: 1 */
#include <complex.h>
#include <math.h>
#include <stdint.h>

#include "check.h"

enum { N = 77 }; /* some vectors and a rest, for every size */

static const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP};

/* The results are those of the operations from ops[first] on. */
#define TYPE(c_type, type, unit, first, ...)                                               \
    for (int o = 0; o < sizeof ops / sizeof *ops; o++) {                                   \
        c_type a[N], b[N], before[N];                                                      \
        for (int i = 0; i < N; i++) a[i] = (i % 7 - 3) * (unit), before[i] = b[i] = i % 11 - 5; \
        int code = MPI_Reduce_local(a, b, N, type, ops[o]);                                \
        for (int i = 0; i < N; i++) {                                                      \
            c_type x = a[i], y = before[i], results[] = {__VA_ARGS__};                     \
            int defined = o >= first && o - first < sizeof results / sizeof x;             \
            if (class_of(code) != (defined ? MPI_SUCCESS : MPI_ERR_OP) || b[i] != (defined ? results[o - first] : y)) \
                FAIL("operation %d on %s: code %d, or element %d is wrong", o, #type, code, i); \
        }                                                                                  \
    }

#define ORDERED x + y, x * y, x < y ? x : y, x > y ? x : y
#define BITWISE x & y, x | y, x ^ y
#define TRUTHS x && y, x || y, !x != !y
#define INTEGER(c_type, type) TYPE(c_type, MPI_##type, 1, 0, ORDERED, BITWISE, TRUTHS)
#define REAL(c_type, type) TYPE(c_type, MPI_##type, (c_type)1 / 3, 0, ORDERED)
#define COMPLEX(c_type, type) TYPE(_Complex c_type, MPI_##type, 1 + 2 * I, 0, x + y, x * y)
#define LOGICAL(c_type, type) TYPE(c_type, MPI_##type, 1, 7, TRUTHS)

static void integers(void) {
    INTEGER(signed char, SIGNED_CHAR) INTEGER(unsigned char, UNSIGNED_CHAR) INTEGER(short, SHORT) INTEGER(unsigned short, UNSIGNED_SHORT)
    INTEGER(int, INT) INTEGER(unsigned, UNSIGNED) INTEGER(long, LONG) INTEGER(unsigned long, UNSIGNED_LONG)
    INTEGER(long long, LONG_LONG) INTEGER(unsigned long long, UNSIGNED_LONG_LONG) INTEGER(char, CHAR)
    INTEGER(int8_t, INT8_T) INTEGER(int16_t, INT16_T) INTEGER(int32_t, INT32_T) INTEGER(int64_t, INT64_T)
    INTEGER(uint8_t, UINT8_T) INTEGER(uint16_t, UINT16_T) INTEGER(uint32_t, UINT32_T) INTEGER(uint64_t, UINT64_T)
    INTEGER(MPI_Aint, AINT) INTEGER(MPI_Count, COUNT) INTEGER(MPI_Offset, OFFSET) INTEGER(MPI_Fint, INTEGER)
    INTEGER(int8_t, INTEGER1) INTEGER(int16_t, INTEGER2) INTEGER(int32_t, INTEGER4) INTEGER(int64_t, INTEGER8)
    LOGICAL(_Bool, C_BOOL) LOGICAL(_Bool, CXX_BOOL) LOGICAL(MPI_Fint, LOGICAL)
    LOGICAL(int8_t, LOGICAL1) LOGICAL(int16_t, LOGICAL2) LOGICAL(int32_t, LOGICAL4) LOGICAL(int64_t, LOGICAL8)
    TYPE(uint8_t, MPI_BYTE, 1, 4, BITWISE)
    TYPE(uint8_t, MPI_PACKED, 1, 99, x)
#ifdef __SIZEOF_INT128__
    TYPE(__int128, MPI_INTEGER16, (__int128)1 << 70, 0, ORDERED, BITWISE, TRUTHS) LOGICAL(__int128, LOGICAL16)
#endif
}

static void floats(void) {
    REAL(float, FLOAT) REAL(float, REAL) REAL(float, REAL4) REAL(double, DOUBLE) REAL(double, DOUBLE_PRECISION) REAL(double, REAL8)
    COMPLEX(float, C_COMPLEX) COMPLEX(float, CXX_FLOAT_COMPLEX) COMPLEX(float, COMPLEX) COMPLEX(float, COMPLEX8)
    COMPLEX(double, C_DOUBLE_COMPLEX) COMPLEX(double, CXX_DOUBLE_COMPLEX) COMPLEX(double, DOUBLE_COMPLEX) COMPLEX(double, COMPLEX16)
    REAL(long double, LONG_DOUBLE) COMPLEX(long double, C_LONG_DOUBLE_COMPLEX) COMPLEX(long double, CXX_LONG_DOUBLE_COMPLEX)
#ifdef __FLT16_MAX__
    REAL(_Float16, REAL2) COMPLEX(_Float16, COMPLEX4)
#endif
#ifdef __FLT128_MAX__
    REAL(_Float128, REAL16) COMPLEX(_Float128, COMPLEX32)
#endif
    long double a[] = {NAN, 1, 0.0, -0.0}, least[] = {1, NAN, -0.0, 0.0}, greatest[] = {1, NAN, -0.0, 0.0};
    MPI_Reduce_local(a, least, 4, MPI_LONG_DOUBLE, MPI_MIN);
    MPI_Reduce_local(a, greatest, 4, MPI_LONG_DOUBLE, MPI_MAX);
    CHECK(isnan(least[0]) && isnan(least[1]) && signbit(least[2]) && signbit(least[3]));
    CHECK(isnan(greatest[0]) && isnan(greatest[1]) && !signbit(greatest[2]) && !signbit(greatest[3]));

    /* In bfloat16, 256 + 1 and 258 + 1 are ties, which go to the even 256 and 260. The last is a NaN. */
    uint16_t ones[] = {0x3f80, 0x3f80, 0x3f80, 0x3f80}, sums[] = {0x4000, 0x4380, 0x4381, 0x7fff}, lows[] = {0xc000, 0x4000};
    MPI_Reduce_local(ones, sums, 4, MPIX_BFLOAT16, MPI_SUM);
    MPI_Reduce_local(ones, lows, 2, MPIX_BFLOAT16, MPI_MIN);
    CHECK(sums[0] == 0x4040 && sums[1] == 0x4380 && sums[2] == 0x4382 && (sums[3] & 0x7fff) > 0x7f80);
    CHECK(lows[0] == 0xc000 && lows[1] == 0x3f80);
    FAILS(MPI_Reduce_local(ones, sums, 4, MPIX_BFLOAT16, MPI_BAND), MPI_ERR_OP);
}

/* Of equal values the lower index wins. There are more pairs than are packed at a time. */
#define PAIR(value_type, index_type, type)                                                  \
    for (int sign = -1; sign <= 1; sign += 2) {                                             \
        enum { PAIRS = 12000 };                                                             \
        static struct { value_type value; index_type index; } a[PAIRS], b[PAIRS];           \
        for (int i = 0; i < PAIRS; i++) a[i].value = i % 3 - 1, a[i].index = i % 5, b[i].value = 0, b[i].index = 2; \
        EQUAL(MPI_Reduce_local(a, b, PAIRS, type, sign < 0 ? MPI_MINLOC : MPI_MAXLOC), MPI_SUCCESS); \
        for (int i = 0; i < PAIRS; i++) {                                                   \
            int wins = a[i].value == sign || (a[i].value == 0 && a[i].index < 2);           \
            CHECK(b[i].value == (wins ? a[i].value : 0) && b[i].index == (wins ? a[i].index : 2)); \
        }                                                                                   \
        FAILS(MPI_Reduce_local(a, b, 1, type, MPI_SUM), MPI_ERR_OP);                        \
    }

static void pairs(void) {
    PAIR(float, int, MPI_FLOAT_INT) PAIR(double, int, MPI_DOUBLE_INT) PAIR(long double, int, MPI_LONG_DOUBLE_INT)
    PAIR(short, int, MPI_SHORT_INT) PAIR(int, int, MPI_2INT) PAIR(long, int, MPI_LONG_INT)
    PAIR(float, float, MPI_2REAL) PAIR(double, double, MPI_2DOUBLE_PRECISION) PAIR(MPI_Fint, MPI_Fint, MPI_2INTEGER)
    MPI_Datatype unnamed;
    MPI_Type_get_value_index(MPI_FLOAT, MPI_UINT64_T, &unnamed);
    EQUAL(unnamed, MPI_DATATYPE_NULL);
}

int main(void) {
    start();
    return_errors();
    integers();
    floats();
    pairs();
    for (int i = 0, commutes; i < sizeof ops / sizeof *ops; i++) {
        EQUAL(MPI_Op_commutative(ops[i], &commutes), MPI_SUCCESS);
        EQUAL(commutes, ops[i] != MPI_REPLACE && ops[i] != MPI_NO_OP);
    }
    MPI_Datatype copy, derived;
    MPI_Type_dup(MPI_INT, &copy);
    TYPE(int, copy, 1, 0, ORDERED, BITWISE, TRUTHS)
    MPI_Type_contiguous(1, MPI_INT, &derived);
    MPI_Type_commit(&derived);
    TYPE(int, derived, 1, 99, x)
    return finish();
}
