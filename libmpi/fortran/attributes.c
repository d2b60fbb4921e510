/* Attributes. Fortran's are integers, which C must see by address, so each is stored in a box.
 * Fortran sees the content of a box, and any other attribute's address. */
#include <pthread.h>
#include <search.h>

#include "fortran.h"

/* The calls of MPI-1 are narrow: their values are default INTEGERs. */
union number {
    MPI_Aint wide;
    MPI_Fint narrow;
};

static union number number(MPI_Aint value, bool narrow) {
    union number n = {.wide = value};
    if (narrow) n.narrow = (MPI_Fint)value;
    return n;
}

static MPI_Aint value_of(union number n, bool narrow) { return narrow ? n.narrow : n.wide; }

/* A box is freed with the last attribute that has it. C's copy function may share it among several. */
struct box {
    union number content;
    bool narrow;
    int keyval;
};

static void *boxes; /* a tree of their addresses */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int compare_addresses(const void *a, const void *b) { return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b); }

static void discard(void *box) {
    pthread_mutex_lock(&lock);
    tdelete(box, &boxes, compare_addresses);
    pthread_mutex_unlock(&lock);
    free(box);
}

static void *box(int keyval, MPI_Aint value, bool narrow) {
    struct box *b = allocate(1, sizeof *b);
    *b = (struct box){number(value, narrow), narrow, keyval};
    pthread_mutex_lock(&lock);
    tsearch(b, &boxes, compare_addresses);
    pthread_mutex_unlock(&lock);
    covey_watch_attribute_value(b, discard);
    return b;
}

/* Frees a box that no attribute came to have. */
static void withdraw(void *box) {
    covey_watch_attribute_value(box, NULL);
    discard(box);
}

/* C may take the address of a box and store it under another key, where it is only an address. */
static struct box *as_box(int keyval, void *attribute) {
    pthread_mutex_lock(&lock);
    struct box *b = tfind(attribute, &boxes, compare_addresses) ? attribute : NULL;
    pthread_mutex_unlock(&lock);
    return b && b->keyval == keyval ? b : NULL;
}

static bool is_predefined_int(int keyval) {
    const int keys[] = {MPI_TAG_UB, MPI_HOST, MPI_IO, MPI_WTIME_IS_GLOBAL, MPI_APPNUM, MPI_LASTUSEDCODE, MPI_UNIVERSE_SIZE,
                        MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR, MPI_WIN_MODEL, MPIX_FT};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (keys[i] == keyval) return true;
    return false;
}

static int c_keyval(int keyval) {
    int predefined = keyval - F_KEYVAL_OFFSET;
    return is_predefined_int(predefined) || predefined == MPI_WIN_BASE || predefined == MPI_WIN_SIZE ? predefined : keyval;
}

static MPI_Aint unbox(int keyval, void *attribute) {
    if (is_predefined_int(keyval)) return *(int *)attribute;
    if (keyval == MPI_WIN_SIZE) return *(MPI_Aint *)attribute;
    struct box *b = as_box(keyval, attribute);
    return b ? value_of(b->content, b->narrow) : (MPI_Aint)attribute;
}

enum { COPY, DELETE };

static int copy_attribute(MPI_Fint object, int keyval, const struct callbacks *key, void *in, void **out, int *flag, bool narrow) {
    MPI_Aint original = value_of(number(unbox(keyval, in), narrow), narrow);
    union number extra = number(key->extra_state, narrow), from = number(original, narrow), to = {0};
    MPI_Fint code = MPI_SUCCESS;
    *flag = 0;
    ((void (*)(void *, void *, void *, void *, void *, void *, void *))key->procedures[COPY])(&object, &(int){keyval}, &extra, &from, &to, flag, &code);
    if (code != MPI_SUCCESS || !*flag) return code;
    bool still_from_c = !as_box(keyval, in) && value_of(to, narrow) == original;
    *out = still_from_c ? in : box(keyval, value_of(to, narrow), narrow);
    return code;
}

static int delete_attribute(MPI_Fint object, int keyval, void *attribute, const struct callbacks *key, bool narrow) {
    union number extra = number(key->extra_state, narrow), value = number(unbox(keyval, attribute), narrow);
    MPI_Fint code = MPI_SUCCESS;
    ((void (*)(void *, void *, void *, void *, void *))key->procedures[DELETE])(&object, &(int){keyval}, &value, &extra, &code);
    return code;
}

#define ATTRIBUTES(Kind, Value, narrow, create, set, get)                                                       \
    static int copy_for_##set(MPI_##Kind object, int keyval, void *key, void *in, void *out, int *flag) {       \
        return copy_attribute(C2F(Kind, object), keyval, key, in, out, flag, narrow);                           \
    }                                                                                                           \
    static int delete_for_##set(MPI_##Kind object, int keyval, void *attribute, void *key) {                    \
        return delete_attribute(C2F(Kind, object), keyval, attribute, key, narrow);                             \
    }                                                                                                           \
    int fortran_##create(CALL(create), procedure *copy, procedure *delete, int *keyval, Value extra_state) {    \
        struct callbacks *key = keep((struct callbacks){{copy, delete}, extra_state});                          \
        return call(copy_for_##set, delete_for_##set, keyval, key);                                             \
    }                                                                                                           \
    int fortran_##set(CALL(set), MPI_##Kind object, int keyval, Value value) {                                  \
        void *attribute = box(keyval, value, narrow);                                                           \
        int code = call(object, c_keyval(keyval), attribute);                                                   \
        if (code != MPI_SUCCESS) withdraw(attribute);                                                           \
        return code;                                                                                            \
    }                                                                                                           \
    int fortran_##get(CALL(get), MPI_##Kind object, int keyval, Value *value, int *flag) {                      \
        void *attribute;                                                                                        \
        int code = call(object, c_keyval(keyval), &attribute, flag);                                            \
        if (code == MPI_SUCCESS && *flag) *value = (Value)unbox(c_keyval(keyval), attribute);                   \
        return code;                                                                                            \
    }

ATTRIBUTES(Comm, int, true, Keyval_create, Attr_put, Attr_get)
ATTRIBUTES(Comm, MPI_Aint, false, Comm_create_keyval, Comm_set_attr, Comm_get_attr)
ATTRIBUTES(Datatype, MPI_Aint, false, Type_create_keyval, Type_set_attr, Type_get_attr)
ATTRIBUTES(Win, MPI_Aint, false, Win_create_keyval, Win_set_attr, Win_get_attr)

/* The predefined callbacks, which a program may also call. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define PREDEFINED(prefix, Value)                                                                                            \
    EXPORT void prefix##_dup_fn_(void *object, void *keyval, void *extra, Value *in, Value *out, int *flag, int *code) {     \
        *out = *in;                                                                                                          \
        *flag = 1;                                                                                                           \
        *code = MPI_SUCCESS;                                                                                                 \
    }                                                                                                                        \
    EXPORT void prefix##_null_copy_fn_(void *object, void *keyval, void *extra, void *in, void *out, int *flag, int *code) { \
        *flag = 0;                                                                                                           \
        *code = MPI_SUCCESS;                                                                                                 \
    }                                                                                                                        \
    EXPORT void prefix##_null_delete_fn_(void *object, void *keyval, void *value, void *extra, int *code) { *code = MPI_SUCCESS; }

PREDEFINED(mpi, MPI_Fint)
PREDEFINED(mpi_comm, MPI_Aint)
PREDEFINED(mpi_type, MPI_Aint)
PREDEFINED(mpi_win, MPI_Aint)
