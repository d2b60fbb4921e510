/* What the mtl components' C halves share. The functions mean what mtl.Module's methods do. */
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#pragma GCC visibility push(hidden)

/* Results and outcomes. A negative one is the library's error code. */
enum { COVEY_DONE, COVEY_CANCELLED, COVEY_TRUNCATED, COVEY_AGAIN, COVEY_NOTHING };

/* It is laid out as mtl.Event is. */
typedef struct {
    uint64_t tag;
    int64_t size;
    uint32_t id;
    int32_t outcome;
    uint32_t from, mark;
} covey_event;

/* The state of one ID. It never moves. */
typedef struct covey_slot {
    void *library[8]; /* for the library's or the component's own use */
    bool receiving;
    uint64_t peer; /* whose messages a receive or a peek matches, plus one; 0 for anyone's */
    void *transient; /* the data, if the library must forget it at the end */
    size_t transient_size;
    uint64_t operand, compare; /* of an atomic operation, which the library may read until it ends */
    uintptr_t stream; /* the mtl.Stream that has the data, or 0 */
    size_t stream_size;
    covey_event event;
    struct covey_slot *next;
} covey_slot;

/* GPU memory that a library has registered. */
typedef struct {
    uintptr_t handle, descriptor;
} covey_gpu_memory;

/* Memory that a library has opened to its peers. */
typedef struct {
    uintptr_t handle;
    size_t key_size;
    unsigned char key[112];
} covey_region;

/* These are mtl.Access and mtl.Transfer. The operands are in the slot. */
enum { COVEY_GET, COVEY_PUT, COVEY_FETCH_ADD, COVEY_COMPARE_SWAP };
typedef struct {
    int access;
    uint64_t peer, address;
    const void *key;
    void *local;
    size_t size;
} covey_transfer;

/* A component's own state starts with this. */
typedef struct covey_mtl covey_mtl;
struct covey_mtl {
    int (*connect)(covey_mtl *, const void *address, uint64_t *peer);
    bool (*inject)(covey_mtl *, uint64_t peer, uint64_t tag, void *data, size_t size);
    int (*send)(covey_mtl *, uint64_t peer, uint64_t tag, void *data, size_t size, covey_slot *);
    int (*receive)(covey_mtl *, uint64_t tag, uint64_t ignore, void *data, size_t size, covey_slot *);
    void (*cancel)(covey_mtl *, covey_slot *);
    int (*peek)(covey_mtl *, uint64_t tag, uint64_t ignore, bool claim, covey_slot *); /* fills in its event */
    int (*take)(covey_mtl *, void *data, size_t size, covey_slot *);
    int (*progress)(covey_mtl *);
    bool (*arm)(covey_mtl *);
    const char *(*explain)(int code);
    void (*close)(covey_mtl *);

    int (*send_synchronous)(covey_mtl *, uint64_t peer, uint64_t tag, void *data, size_t size, covey_slot *); /* or NULL */
    int (*send_marked)(covey_mtl *, uint64_t peer, uint64_t tag, uint32_t mark, void *data, size_t size, covey_slot *);
    int mark_bits; /* 0 if there is no send_marked */
    int (*register_gpu)(covey_mtl *, uintptr_t base, size_t size, int ordinal, covey_gpu_memory *); /* or NULL */
    void (*release_gpu)(covey_gpu_memory);
    void (*forget)(void *, size_t); /* has the library drop its registrations of some memory; NULL if it needs no telling */
    int (*transfer)(covey_mtl *, const covey_transfer *, covey_slot *); /* or NULL, and then so are the next two */
    int (*expose)(covey_mtl *, void *data, size_t size, covey_region *);
    void (*withdraw)(covey_mtl *, uintptr_t handle);
    bool takes_streams;
    void (*move)(uintptr_t stream, void *part, size_t size, size_t offset, bool writing); /* calls Go */
    bool atomics;
    bool directed;
    const char *name;
    void *address;
    size_t address_size;
    int64_t max_inject, max_message;
    int64_t unsure_inject; /* from this size on, inject may fail though there is room; 0 if it never does */
    int tag_bits, descriptor;

    struct {
        uint64_t peer, tag, ignore;
        uintptr_t data;
        size_t size;
        uint32_t id;
        bool claim;
        covey_event found; /* by a peek */
    } call; /* the arguments of the short call that is being made */
    struct {
        bool on_gpu, transient;
        uintptr_t descriptor; /* of its covey_gpu_memory, or 0 */
        uintptr_t stream;
    } next;                   /* the data of the send or receive that is being started */
    struct {
        int users; /* of GPU memory; while there are any, the library is called in the context */
        uintptr_t context;
        int (*enter)(uintptr_t context, int *saved);
        void (*leave)(int saved);
    } gpu;
    covey_slot **slots;
    size_t slot_count;
    covey_slot *first, *last; /* those whose events have not been fetched */
};

/* covey_mtl_slot returns the state of an ID. */
static inline covey_slot *covey_mtl_slot(covey_mtl *m, uint32_t id) {
    while (id >= m->slot_count) {
        size_t n = m->slot_count++;
        if ((n & (n + 1)) == 0 && !(m->slots = realloc(m->slots, 2 * (n + 1) * sizeof *m->slots))) abort();
        if (!(m->slots[n] = calloc(1, sizeof(covey_slot)))) abort();
        m->slots[n]->event.id = n;
    }
    return m->slots[id];
}

/* covey_mtl_finish queues the event of a slot. */
void covey_mtl_finish(covey_mtl *, covey_slot *, int outcome);

/* A library copies to and from a GPU in whichever of its calls comes next, and with the calling thread's context. */
typedef struct {
    void (*leave)(int); /* NULL if it has entered none */
    int saved;
} covey_gpu_visit;
static inline void covey_mtl_leave_gpu(covey_gpu_visit *visit) {
    if (visit->leave) visit->leave(visit->saved);
}
#define COVEY_IN_GPU_CONTEXT(m) \
    covey_gpu_visit visit __attribute__((cleanup(covey_mtl_leave_gpu))) = {0}; \
    if ((m)->gpu.users && (m)->gpu.enter((m)->gpu.context, &visit.saved) == 0) visit.leave = (m)->gpu.leave

/* As they start, the libraries install handlers and a signal stack that suit neither Go nor the
   program, and make threads. Between these calls signals are blocked, so those threads take none. */
enum { COVEY_TAKEN_SIGNALS = 8 };
typedef struct {
    sigset_t mask;
    stack_t stack;
    struct sigaction actions[COVEY_TAKEN_SIGNALS];
} covey_signals;
void covey_mtl_save_signals(covey_signals *);
void covey_mtl_restore_signals(const covey_signals *);
#define COVEY_KEEP_SIGNALS \
    covey_signals signals __attribute__((cleanup(covey_mtl_restore_signals))); \
    covey_mtl_save_signals(&signals)

#pragma GCC visibility pop
