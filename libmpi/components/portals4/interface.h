/* What the btl and the mtl on Portals 4 share: a matching network interface with physical addresses.
   The ranks of one process share that, so each has portals and an event queue of its own.

   Portals has flow control: a portal that lacks room is disabled, and refuses each put until its owner
   enables it again. The sender hears of that in the acknowledgement, and tries again a little later. */
#include <covey_mca.h>
#include <portals4.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))

typedef struct {
    uint32_t nid, pid;
    uint32_t portal, second; /* only the mtl has a second portal */
    uint32_t limit;          /* the longest put that it accepts */
} address;

typedef struct {
    ptl_handle_ni_t ni;
    ptl_handle_eq_t queue;
    ptl_handle_md_t memory; /* all of this process's */
    ptl_ni_limits_t limits;
    ptl_uid_t user;
    uint64_t key; /* bits that only the job's ranks know */
    address own;
} interface;

/* failure returns NULL if a call has succeeded. */
static const char *failure(const char *call, int result) {
    static _Thread_local char text[80];
    if (result == PTL_OK) return NULL;
    if (result == PTL_EQ_DROPPED) return "the event queue of Portals has overflowed";
    if (result == PTL_NO_SPACE) snprintf(text, sizeof text, "%s has run out of space", call);
    else snprintf(text, sizeof text, "%s has failed with the code %d of portals4.h", call, result);
    return text;
}

#define TRY(call, ...) \
    do { \
        const char *reason = failure(#call, call(__VA_ARGS__)); \
        if (reason) return reason; \
    } while (0)

/* explain returns NULL if an operation has succeeded. */
static const char *explain(const ptl_event_t *e) {
    switch (e->ni_fail_type) {
    case PTL_NI_OK: return NULL;
    case PTL_NI_UNDELIVERABLE: return "Portals cannot deliver to it";
    case PTL_NI_DROPPED: return "Portals has dropped a message";
    case PTL_NI_PERM_VIOLATION: return "it runs as another user";
    default: return "an operation of Portals has failed";
    }
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (memory) return memory;
    fputs("covey: portals4 has run out of memory\n", stderr);
    abort();
}

enum { MAX_ENTRIES = 32768, MAX_HEADERS = 4096 };

static const char *open_interface(interface *i, const covey_env *env) {
    *i = (interface){.ni = PTL_INVALID_HANDLE, .queue = PTL_INVALID_HANDLE, .memory = PTL_INVALID_HANDLE};
    /* Nothing tells a network card from the reference implementation, which is far slower than tcp. */
    if (!env->named) return "it runs only when it is named";
    memcpy(&i->key, env->key, sizeof i->key);
    /* There is no PtlFini, after which the reference implementation could not start again. */
    TRY(PtlInit);
    ptl_ni_limits_t wanted = {
        .max_entries = MAX_ENTRIES, .max_list_size = MAX_ENTRIES, .max_unexpected_headers = MAX_HEADERS, .max_mds = 64,
        .max_eqs = 64, .max_cts = 1, .max_iovecs = 1, .max_pt_index = 63, .max_msg_size = 1 << 30};
    ptl_handle_ni_t ni;
    TRY(PtlNIInit, PTL_IFACE_DEFAULT, PTL_NI_MATCHING | PTL_NI_PHYSICAL, PTL_PID_ANY, &wanted, &i->limits, &ni);
    i->ni = ni;
    ptl_process_t id;
    TRY(PtlGetPhysId, ni, &id);
    TRY(PtlGetUid, ni, &i->user);
    i->own.nid = id.phys.nid;
    i->own.pid = id.phys.pid;
    return NULL;
}

/* open_queue makes the queue, and the portal at which peers reach this rank. */
static const char *open_queue(interface *i, size_t events, size_t limit) {
    if (limit > i->limits.max_msg_size) return "Portals carries no message as long as its parameters ask for";
    ptl_handle_eq_t queue;
    TRY(PtlEQAlloc, i->ni, events, &queue);
    i->queue = queue;
    ptl_handle_md_t memory;
    ptl_md_t all = {.length = PTL_SIZE_MAX, .eq_handle = queue, .ct_handle = PTL_CT_NONE};
    TRY(PtlMDBind, i->ni, &all, &memory);
    i->memory = memory;
    ptl_pt_index_t portal;
    TRY(PtlPTAlloc, i->ni, PTL_PT_FLOWCTRL, queue, PTL_PT_ANY, &portal);
    i->own.portal = portal;
    i->own.limit = limit;
    return NULL;
}

static void publish(const interface *i, void *module, covey_properties *properties) {
    properties->module = module;
    properties->address_size = sizeof i->own;
    memcpy(properties->address, &i->own, sizeof i->own);
}

static bool valid(ptl_handle_any_t handle) { return !PtlHandleIsEqual(handle, PTL_INVALID_HANDLE); }

static const char *read_address(const interface *i, address *peer, const void *bytes, size_t size) {
    if (size != sizeof *peer) return "its address is not one of portals4";
    memcpy(peer, bytes, size);
    return peer->limit == i->own.limit ? NULL : "its parameters give portals4 other sizes than this rank's";
}

static ptl_process_t process_of(const address *a) { return (ptl_process_t){.phys = {a->nid, a->pid}}; }

/* entry describes memory that any process of this user can reach. */
static ptl_me_t entry(const interface *i, void *start, size_t size, unsigned options, uint64_t match, uint64_t ignore) {
    return (ptl_me_t){
        .start = start, .length = size, .ct_handle = PTL_CT_NONE, .uid = i->user, .options = options,
        .match_id.phys = {PTL_NID_ANY, PTL_PID_ANY}, .match_bits = match, .ignore_bits = ignore};
}

/* Times are in nanoseconds. */
static int64_t now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* back_off doubles the pause of a put that has been refused, and returns when to try it again. */
static int64_t back_off(int64_t *pause) {
    *pause = *pause ? MIN(2 * *pause, 4000000) : 50000;
    return now() + *pause;
}

/* close_interface follows the unlinking of every entry. It waits a second at most for operations that are on their way.
   If they do not end it returns false, and the caller must leave alone all memory that Portals may still use. */
static bool close_interface(interface *i) {
    if (i->own.limit) PtlPTFree(i->ni, i->own.portal);
    for (int64_t end = now() + 1000000000; valid(i->memory) && PtlMDRelease(i->memory) == PTL_IN_USE;) {
        if (now() > end) return false;
        ptl_event_t unwanted;
        if (PtlEQGet(i->queue, &unwanted) == PTL_EQ_EMPTY) nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    /* This frees the queue too. The reference implementation may post to it even after the descriptor's release. */
    if (valid(i->ni)) PtlNIFini(i->ni);
    return true;
}
