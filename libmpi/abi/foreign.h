/* What the libraries for Open MPI's and MPICH's ABIs share. Each is the front with a translation
 * in place of its symbols: in_x turns the program's value into the standard's, and out_x turns
 * it back. The folder of one ABI gives types.h and handles.h, and libmpi/gen the rest.
 *
 * Here MPI_ names are the standard's, and PMPI_Name is the front's function. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../libcovey/callback.h"
#include "standard.h"
#include "types.h"
#include "values.h"

/* Starts the definition of MPI_name and PMPI_name, which this code calls foreign_name. */
#define FOREIGN(result, name, ...) FOREIGN_AS("MPI_", result, name, __VA_ARGS__)
#define FOREIGN_AS(prefix, result, name, ...)                                                                        \
    COVEY_EXPORT result foreign_##name(__VA_ARGS__) __asm__("P" prefix #name);                                       \
    COVEY_EXPORT result weak_##name(__VA_ARGS__) __asm__(prefix #name) __attribute__((weak, alias("P" prefix #name))); \
    result foreign_##name(__VA_ARGS__)

#define EXTENSION(name)                                                                              \
    COVEY_EXPORT __typeof__(foreign_##name) MPIX_##name __attribute__((weak, alias("PMPI_" #name))); \
    COVEY_EXPORT __typeof__(foreign_##name) PMPIX_##name __attribute__((alias("PMPI_" #name)));
#define ALIAS(name, function) COVEY_EXPORT __typeof__(function) name __attribute__((alias(#function)));

/* The standard values of predefined handles are below this. */
enum { PREDEFINED = 0x300 };

static inline int to_integer(uintptr_t h) { return h >= PREDEFINED ? (int)(h ^ FOREIGN_MARK) : predefined_integer(h); }

#include "handles.h"

CONVERSIONS(Comm)
CONVERSIONS(Datatype)
CONVERSIONS(Errhandler)
CONVERSIONS(File)
CONVERSIONS(Group)
CONVERSIONS(Info)
CONVERSIONS(Message)
CONVERSIONS(Op)
CONVERSIONS(Request)
CONVERSIONS(Session)
CONVERSIONS(Win)

/* The codes that a program adds follow MPI_ERR_LASTCODE in every ABI. A number that is no code
 * is moved to where the core has none, so that it comes back to an error handler as it was. */
enum { STRAY_CODES = 8192, ADDED_SHIFT = FOREIGN_ERR_LASTCODE - MPI_ERR_LASTCODE };

static __attribute__((noinline, unused)) int in_error(int code) {
    if (code >= FOREIGN_ERR_LASTCODE) return (int)((unsigned)code - ADDED_SHIFT);
    if (code < 0 || in_class(code) >= 0) return code < 0 ? code : in_class(code);
    return code < MPI_ERR_LASTCODE - STRAY_CODES ? code + STRAY_CODES : -code;
}

static __attribute__((noinline, cold, unused)) int out_failure(int code) {
    if (code >= MPI_ERR_LASTCODE) return (int)((unsigned)code + ADDED_SHIFT);
    if (code < 0 || code >= STRAY_CODES) return code < 0 ? code : code - STRAY_CODES;
    if (out_class(code) >= 0) return out_class(code);
    /* The classes that Open MPI lacks. */
    if (code == MPI_ERR_ERRHANDLER) return FOREIGN_ERR_ARG;
    return code >= MPI_T_ERR_CANNOT_INIT ? FOREIGN_T_ERR_INVALID : FOREIGN_ERR_OTHER;
}

static inline int out_error(int code) { return code ? out_failure(code) : MPI_SUCCESS; }

/* The standard's MPI_DISTRIBUTE_DFLT_DARG is a block length in these ABIs. The core takes its negative for that. */
static inline int in_darg(int x) {
    if (x == FOREIGN_DISTRIBUTE_DFLT_DARG) return MPI_DISTRIBUTE_DFLT_DARG;
    if (x == -MPI_DISTRIBUTE_DFLT_DARG) return 0;
    return x == MPI_DISTRIBUTE_DFLT_DARG ? -x : x;
}

static inline int out_darg(int x) {
    if (x == MPI_DISTRIBUTE_DFLT_DARG) return FOREIGN_DISTRIBUTE_DFLT_DARG;
    return x == -MPI_DISTRIBUTE_DFLT_DARG ? -x : x;
}

/* An output is copied back only if the call wrote it, which shows as a change from this value. */
#define UNSET ((intptr_t)INT_MIN)

/* A pointer that cannot be memory goes to the core as it is, to be refused or ignored. */
static inline bool valid(const void *pointer) { return __builtin_expect((uintptr_t)pointer >= 4096, 1); }
#define INSTEAD(name) (valid(name) ? &name##_ : (__typeof__(&name##_))name)

/* Declares name_, with room for a copy of an array. EACH loops over it with i. */
#define ARRAY(type, name, length)                                           \
    struct scratch name##_scratch __attribute__((cleanup(release_scratch))); \
    int64_t name##_length = valid(name) ? (length) : 0;                     \
    type *name##_ = name##_length > 0 ? scratch(&name##_scratch, name##_length, sizeof(type)) : (name##_scratch.heap = NULL, (type *)name)
#define EACH(name) for (int64_t i = 0; i < name##_length; i++)

struct scratch {
    void *heap;
    _Alignas(8) char stack[8192];
};

static __attribute__((noinline, cold, unused)) void *allocate_array(size_t length, size_t size) {
    void *memory = reallocarray(NULL, length, size);
    if (memory) return memory;
    fprintf(stderr, "covey: no memory to convert an array of %zu elements\n", length);
    exit(1);
}

static inline void *scratch(struct scratch *s, size_t length, size_t size) {
    s->heap = length > sizeof s->stack / size ? allocate_array(length, size) : NULL;
    return s->heap ? s->heap : s->stack;
}

static inline void release_scratch(struct scratch *s) {
    if (s->heap) free(s->heap);
}

/* The core keeps a status's length and its flag in these words. */
enum { BYTES_LOW, BYTES_HIGH, CANCELLED };
static const MPI_Status unset_status = {INT_MIN, INT_MIN, INT_MIN, {0, INT_MIN, INT_MIN}};

static inline bool ignored(const foreign_Status *s) { return (intptr_t)s == FOREIGN_STATUS_IGNORE; }

static inline MPI_Status in_status(const foreign_Status *s) {
    uint64_t bytes = status_bytes(s);
    return (MPI_Status){in_rank(s->MPI_SOURCE), in_tag(s->MPI_TAG), 0, {(int)bytes, (int)(bytes >> 32), status_cancelled(s)}};
}

static __attribute__((noinline, unused)) void out_status_words(foreign_Status *to, const MPI_Status *s) {
    const int *words = s->MPI_internal;
    if (s->MPI_SOURCE != UNSET) to->MPI_SOURCE = out_rank(s->MPI_SOURCE);
    if (s->MPI_TAG != UNSET) to->MPI_TAG = out_tag(s->MPI_TAG);
    if (s->MPI_ERROR != UNSET) to->MPI_ERROR = out_error(s->MPI_ERROR);
    if (words[BYTES_HIGH] != UNSET) set_status_bytes(to, (uint64_t)words[BYTES_HIGH] << 32 | (uint32_t)words[BYTES_LOW]);
    if (words[CANCELLED] != UNSET) set_status_cancelled(to, words[CANCELLED]);
}

/* A test that finds nothing writes no word, which one branch shows. */
__attribute__((always_inline)) static inline void out_status(foreign_Status *to, const MPI_Status *s) {
    const int *words = s->MPI_internal, unset = UNSET;
    if ((s->MPI_SOURCE ^ unset) | (s->MPI_TAG ^ unset) | (s->MPI_ERROR ^ unset) | (words[BYTES_HIGH] ^ unset) | (words[CANCELLED] ^ unset))
        out_status_words(to, s);
}

/* Copies as much of a string as fits in size bytes, and returns that length. */
static inline int out_string(char *to, const char *from, size_t size) {
    size_t length = strnlen(from, size - 1);
    memcpy(to, from, length);
    to[length] = 0;
    return (int)length;
}

/* MPI_DUP_FN and the other predefined callbacks. */
static inline int copy_value(foreign_Comm object, int keyval, void *extra, void *value, void **copy, int *flag) {
    (void)object, (void)keyval, (void)extra;
    *copy = value;
    *flag = 1;
    return MPI_SUCCESS;
}
