/* The Fortran library is C that follows gfortran's conventions and calls the public C functions, and
 * those of watch.h and callback.h. Beyond sentinels.h it assumes of an ABI only that a status has one
 * layout in both languages. */
#pragma once

#include <mpi.h>
#include <sentinels.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "../front/watch.h"
#include "../libcovey/callback.h"

#define EXPORT __attribute__((visibility("default")))
#define ALIAS(name, target) EXPORT extern __typeof__(target) name __attribute__((weak, alias(#target)))

#ifdef MPI_ABI_VERSION
#define F2C(Kind, handle) ((MPI_##Kind)(intptr_t)(handle))
#define C2F(Kind, handle) ((MPI_Fint)(intptr_t)(handle))
#else
#define PMPI_Datatype_f2c PMPI_Type_f2c
#define PMPI_Datatype_c2f PMPI_Type_c2f
#define F2C(Kind, handle) PMPI_##Kind##_f2c(handle)
#define C2F(Kind, handle) PMPI_##Kind##_c2f(handle)
#endif

static inline void *c_buffer(void *p) { return F_IS(BOTTOM, p) ? MPI_BOTTOM : F_IS(IN_PLACE, p) ? MPI_IN_PLACE : p; }

/* Without interfaces, programs mix up the singular and the plural. C's two are equal. */
static inline MPI_Status *c_status(void *p) {
    bool ignored = p == F_STATUS_IGNORE || p == F_STATUSES_IGNORE || p == F08_STATUS_IGNORE || p == F08_STATUSES_IGNORE;
    return ignored ? MPI_STATUS_IGNORE : p;
}

static inline int *c_weights(void *p) { return F_IS(UNWEIGHTED, p) ? MPI_UNWEIGHTED : F_IS(WEIGHTS_EMPTY, p) ? MPI_WEIGHTS_EMPTY : p; }

static inline int *c_errcodes(void *p) { return F_IS(ERRCODES_IGNORE, p) ? MPI_ERRCODES_IGNORE : p; }

/* arrays.c */

/* Returns zeroed memory, or ends the job. */
void *allocate(size_t count, size_t size);

static inline void release(void *variable) {
    if (*(void **)variable) free(*(void **)variable);
}

/* Marks a pointer that is freed at the end of its scope. */
#define OWNED __attribute__((cleanup(release)))

/* Declares an array, which is on the stack unless it is long. */
#define ROOM(Type, name, count)                                                        \
    Type name##_stack[512];                                                            \
    name##_stack[0] = 0;                                                               \
    OWNED Type *name##_heap = (count) > 512 ? allocate(count, sizeof(Type)) : NULL; \
    Type *name = name##_heap ? name##_heap : name##_stack

void count_from_one(int count, MPI_Fint *indices);
int count_peers(MPI_Comm comm);
int count_neighbors(MPI_Comm comm, bool outgoing);

/* text.c */

/* A CHARACTER variable, or the first of an array. It is padded with blanks. */
struct text {
    char *start;
    size_t length;
};

#define LONGEST_TEXT 8192
/* These return a copy, to be freed, without the trailing blanks. A word also loses its leading ones. */
char *c_string(struct text text);
char *c_word(struct text text);
void set_text(struct text text, const char *string);

/* callbacks.c */

typedef void procedure(void);
enum purpose { FOR_User, FOR_Comm, FOR_Win, FOR_File, FOR_Session };

/* Returns a C reduction or error handler that calls a Fortran one. */
procedure *adapt(procedure *target, enum purpose purpose);

/* What the C callbacks of an attribute key or a data representation get as their extra state. */
struct callbacks {
    procedure *procedures[3];
    MPI_Aint extra_state;
};

/* Returns a lasting copy, which equal ones share, because MPI never says when it is done with one. */
struct callbacks *keep(struct callbacks callbacks);

/* The generated procedure calls each of these in place of its C function, and passes that function. */
#define CALL(name) __typeof__(PMPI_##name) *call

int fortran_Info_get(CALL(Info_get), MPI_Info info, const char *key, int valuelen, struct text value, int *flag);
int fortran_Info_get_string(CALL(Info_get_string), MPI_Info info, const char *key, int *buflen, struct text value, int *flag);
int fortran_Session_get_nth_pset(CALL(Session_get_nth_pset), MPI_Session session, MPI_Info info, int n, int *length, struct text pset);

int fortran_Comm_spawn(CALL(Comm_spawn), const char *command, struct text argv, int maxprocs, MPI_Info info, int root, MPI_Comm comm,
    MPI_Comm *intercomm, int *errcodes);
int fortran_Comm_spawn_multiple(CALL(Comm_spawn_multiple), int count, struct text commands, struct text argvs, const int *maxprocs, const MPI_Fint *infos,
    int root, MPI_Comm comm, MPI_Comm *intercomm, int *errcodes);

int fortran_Grequest_start(CALL(Grequest_start), procedure *query, procedure *end, procedure *cancel, MPI_Aint *extra_state, MPI_Request *request);
int fortran_Register_datarep(CALL(Register_datarep), const char *name, procedure *read, procedure *write, procedure *extent, MPI_Aint extra_state);
int fortran_Register_datarep_c(CALL(Register_datarep_c), const char *name, procedure *read, procedure *write, procedure *extent, MPI_Aint extra_state);

int fortran_Keyval_create(CALL(Keyval_create), procedure *copy, procedure *delete, int *keyval, int extra_state);
int fortran_Attr_put(CALL(Attr_put), MPI_Comm object, int keyval, int value);
int fortran_Attr_get(CALL(Attr_get), MPI_Comm object, int keyval, int *value, int *flag);
int fortran_Comm_create_keyval(CALL(Comm_create_keyval), procedure *copy, procedure *delete, int *keyval, MPI_Aint extra_state);
int fortran_Comm_set_attr(CALL(Comm_set_attr), MPI_Comm object, int keyval, MPI_Aint value);
int fortran_Comm_get_attr(CALL(Comm_get_attr), MPI_Comm object, int keyval, MPI_Aint *value, int *flag);
int fortran_Type_create_keyval(CALL(Type_create_keyval), procedure *copy, procedure *delete, int *keyval, MPI_Aint extra_state);
int fortran_Type_set_attr(CALL(Type_set_attr), MPI_Datatype object, int keyval, MPI_Aint value);
int fortran_Type_get_attr(CALL(Type_get_attr), MPI_Datatype object, int keyval, MPI_Aint *value, int *flag);
int fortran_Win_create_keyval(CALL(Win_create_keyval), procedure *copy, procedure *delete, int *keyval, MPI_Aint extra_state);
int fortran_Win_set_attr(CALL(Win_set_attr), MPI_Win object, int keyval, MPI_Aint value);
int fortran_Win_get_attr(CALL(Win_get_attr), MPI_Win object, int keyval, MPI_Aint *value, int *flag);
