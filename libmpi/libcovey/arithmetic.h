/* Reductions on the numbers that C has and Go lacks. */
#pragma once

#include <stddef.h>

/* These are datatype.Kind and op.Predefined. */
enum covey_kind { COVEY_SIGNED = 1, COVEY_FLOAT = 3, COVEY_EXTENDED, COVEY_COMPLEX, COVEY_EXTENDED_COMPLEX, COVEY_BFLOAT = 9 };
enum covey_op { COVEY_SUM, COVEY_PROD, COVEY_MIN, COVEY_MAX, COVEY_BAND, COVEY_BOR, COVEY_BXOR, COVEY_LAND, COVEY_LOR, COVEY_LXOR };

struct covey_number {
    enum covey_kind kind;
    size_t size;
    enum covey_op last; /* it has the operations up to this one */
    void (*combine)(enum covey_op op, char *dst, const char *a, const char *b, size_t bytes);
    int (*compare)(const char *a, const char *b);
};

/* Returns NULL if the compiler has no such type. */
const struct covey_number *covey_find_number(enum covey_kind kind, size_t size);

/* Operands need no alignment. */
void covey_combine(const struct covey_number *number, enum covey_op op, char *dst, const char *a, const char *b, size_t bytes);
int covey_compare(const struct covey_number *number, const char *a, const char *b);
