/* A double of Portals 4, for the ranks of one process. Each PtlNIInit makes a node of its own, with small limits.
   A put takes effect a few calls of PtlEQGet later, in order, and its acknowledgement may be later still.
   A mistake in a call aborts.

   PORTALS_DOUBLE=absent makes PtlInit fail, and PORTALS_DOUBLE=cut makes every put undeliverable. */
#include <portals4.h>

#include <assert.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { NODES = 1024, PORTALS = 4, ENTRIES = 96, HEADERS = 40, MAX_MESSAGE = 70000, USER = 7 };

typedef struct {
    size_t capacity, first, count;
    bool dropped;
    ptl_event_t events[];
} queue;

typedef struct entry {
    struct entry *next, *older; /* in its list, and among all of its node's */
    struct portal *portal;
    ptl_me_t me;
    ptl_list_t list;
    void *user;
    size_t offset;
    int headers; /* of unexpected messages whose data it holds */
    bool linked;
} entry;

typedef struct header {
    struct header *next;
    entry *slab;
    ptl_event_t event;
} header;

typedef struct portal {
    struct node *node;
    queue *queue; /* NULL while the portal is free */
    bool flow_control, disabled;
    entry *lists[2];
    header *unexpected;
} portal;

typedef struct node {
    uint32_t nid;
    portal portals[PORTALS];
    entry *all; /* they last as long as the node, so that a stale handle shows */
    int entries, headers;
    queue *initiated; /* that of its one memory descriptor */
    queue *queue;     /* its only one */
    bool asked_to_release;
} node;

typedef struct transfer {
    struct transfer *next;
    bool delivered;
    ptl_ni_fail_t outcome;
    node *from;
    uint32_t nid, portal;
    char *local;
    ptl_event_t event;
} transfer;

/* The lock guards everything. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static node *nodes[NODES];
static transfer *pending, **last_pending = &pending;
static unsigned seed;

static void unlock(int *unused) { (void)unused, pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)

static bool mode(const char *name) { return getenv("PORTALS_DOUBLE") && !strcmp(getenv("PORTALS_DOUBLE"), name); }

static void post(queue *q, ptl_event_t event, ptl_event_kind_t type, void *user) {
    event.type = type;
    event.user_ptr = user;
    if (q->count == q->capacity) q->dropped = true;
    else q->events[(q->first + q->count++) % q->capacity] = event;
}

static void notify(entry *e, ptl_event_kind_t type, unsigned disabling) {
    if (!(e->me.options & disabling)) post(e->portal->queue, (ptl_event_t){0}, type, e->user);
}

static bool matches(const ptl_me_t *me, const ptl_event_t *message) {
    return !((me->match_bits ^ message->match_bits) & ~me->ignore_bits) &&
           (me->match_id.phys.nid == PTL_NID_ANY || me->match_id.phys.nid == message->initiator.phys.nid);
}

static void remove_entry(entry *e) {
    entry **link = &e->portal->lists[e->list];
    while (*link != e) link = &(*link)->next;
    *link = e->next;
    e->linked = false;
    e->portal->node->entries--;
}

static ptl_ni_fail_t deliver(transfer *t) {
    portal *p = nodes[t->nid] ? &nodes[t->nid]->portals[t->portal] : NULL;
    if (!p || !p->queue || mode("cut")) return PTL_NI_UNDELIVERABLE;
    if (p->disabled) return PTL_NI_PT_DISABLED;
    entry *e = NULL;
    for (int list = 0; !e && list < 2; list++)
        for (e = p->lists[list]; e && !matches(&e->me, &t->event);) e = e->next;
    if (!e || (e->list == PTL_OVERFLOW_LIST && p->node->headers == HEADERS)) {
        if (!p->flow_control) return PTL_NI_DROPPED;
        p->disabled = true;
        post(p->queue, (ptl_event_t){.pt_index = t->portal}, PTL_EVENT_PT_DISABLED, NULL);
        return PTL_NI_PT_DISABLED;
    }
    assert(e->me.options & PTL_ME_OP_PUT);
    ptl_event_t event = t->event;
    size_t offset = e->me.options & PTL_ME_MANAGE_LOCAL ? e->offset : event.remote_offset;
    size_t room = offset < e->me.length ? e->me.length - offset : 0;
    event.start = (char *)e->me.start + offset;
    event.mlength = event.rlength < room ? event.rlength : room;
    if (event.mlength) memcpy(event.start, t->local, event.mlength);
    e->offset += event.mlength;
    post(p->queue, event, PTL_EVENT_PUT, e->user);
    if (e->list == PTL_OVERFLOW_LIST) {
        header **link = &p->unexpected;
        while (*link) link = &(*link)->next;
        *link = malloc(sizeof **link);
        **link = (header){.slab = e, .event = event};
        e->headers++;
        p->node->headers++;
    }
    if (e->me.options & PTL_ME_USE_ONCE || (e->me.options & PTL_ME_MANAGE_LOCAL && room - event.mlength < e->me.min_free)) {
        remove_entry(e);
        notify(e, PTL_EVENT_AUTO_UNLINK, PTL_ME_EVENT_UNLINK_DISABLE);
    }
    return PTL_NI_OK;
}

static void enqueue(transfer *t) {
    t->next = NULL;
    *last_pending = t;
    last_pending = &t->next;
}

static void run_next(void) {
    transfer *t = pending;
    pending = t->next;
    if (!pending) last_pending = &pending;
    if (!t->delivered) {
        t->delivered = true;
        t->outcome = deliver(t);
        post(t->from->initiated, (ptl_event_t){0}, PTL_EVENT_SEND, t->event.user_ptr);
    }
    if (rand_r(&seed) % 2) {
        enqueue(t);
        return;
    }
    post(t->from->initiated, (ptl_event_t){.ni_fail_type = t->outcome}, PTL_EVENT_ACK, t->event.user_ptr);
    free(t);
}

int PtlPut(ptl_handle_md_t md, ptl_size_t local, ptl_size_t length, int ack, ptl_process_t to, ptl_pt_index_t index, uint64_t bits,
           ptl_size_t offset, void *user, uint64_t data) {
    LOCKED;
    assert(ack == PTL_ACK_REQ && length <= MAX_MESSAGE && to.phys.nid < NODES && index < PORTALS);
    node *from = md;
    transfer *t = malloc(sizeof *t);
    *t = (transfer){.from = from, .nid = to.phys.nid, .portal = index, .local = (char *)(uintptr_t)local};
    t->event = (ptl_event_t){.user_ptr = user, .hdr_data = data, .match_bits = bits, .rlength = length, .remote_offset = offset,
                             .initiator.phys.nid = from->nid};
    enqueue(t);
    return PTL_OK;
}

int PtlEQGet(ptl_handle_eq_t handle, ptl_event_t *event) {
    LOCKED;
    queue *q = handle;
    while (pending && rand_r(&seed) % 2) run_next();
    if (!q->count) return PTL_EQ_EMPTY;
    *event = q->events[q->first];
    q->first = (q->first + 1) % q->capacity;
    q->count--;
    return q->dropped ? PTL_EQ_DROPPED : PTL_OK;
}

/* consume gives an entry the oldest unexpected message that it matches. */
static bool consume(portal *p, const ptl_me_t *me, void *user) {
    header **link = &p->unexpected;
    while (*link && !matches(me, &(*link)->event)) link = &(*link)->next;
    header *h = *link;
    if (!h) return false;
    assert(me->options & PTL_ME_USE_ONCE);
    *link = h->next;
    p->node->headers--;
    h->slab->headers--;
    post(p->queue, h->event, PTL_EVENT_PUT_OVERFLOW, user);
    if (!h->slab->linked && !h->slab->headers) notify(h->slab, PTL_EVENT_AUTO_FREE, PTL_ME_EVENT_UNLINK_DISABLE);
    free(h);
    return true;
}

int PtlMEAppend(ptl_handle_ni_t ni, ptl_pt_index_t index, const ptl_me_t *me, ptl_list_t list, void *user, ptl_handle_me_t *handle) {
    LOCKED;
    node *n = ni;
    portal *p = &n->portals[index];
    assert(p->queue && me->uid == USER);
    if (n->entries == ENTRIES) return PTL_NO_SPACE;
    entry *e = *handle = malloc(sizeof *e);
    *e = (entry){.older = n->all, .portal = p, .me = *me, .list = list, .user = user};
    n->all = e;
    if (list == PTL_PRIORITY_LIST && consume(p, me, user)) return PTL_OK;
    entry **link = &p->lists[list];
    while (*link) link = &(*link)->next;
    *link = e;
    e->linked = true;
    n->entries++;
    notify(e, PTL_EVENT_LINK, PTL_ME_EVENT_LINK_DISABLE);
    return PTL_OK;
}

int PtlMESearch(ptl_handle_ni_t ni, ptl_pt_index_t index, const ptl_me_t *me, int operation, void *user) {
    LOCKED;
    portal *p = &((node *)ni)->portals[index];
    assert(operation == PTL_SEARCH_DELETE);
    if (!consume(p, me, user)) post(p->queue, (ptl_event_t){.ni_fail_type = PTL_NI_NO_MATCH}, PTL_EVENT_SEARCH, user);
    return PTL_OK;
}

int PtlMEUnlink(ptl_handle_me_t handle) {
    LOCKED;
    entry *e = handle;
    if (!e->linked || e->headers) return PTL_IN_USE;
    remove_entry(e);
    return PTL_OK;
}

int PtlPTAlloc(ptl_handle_ni_t ni, unsigned options, ptl_handle_eq_t eq, ptl_pt_index_t wanted, ptl_pt_index_t *index) {
    LOCKED;
    node *n = ni;
    assert(wanted == PTL_PT_ANY);
    /* Nodes differ in the indices that they give out. */
    for (int turn = 0; turn < PORTALS; turn++) {
        *index = (n->nid + turn) % PORTALS;
        if (n->portals[*index].queue) continue;
        n->portals[*index] = (portal){.node = n, .queue = eq, .flow_control = options & PTL_PT_FLOWCTRL};
        return PTL_OK;
    }
    return PTL_PT_FULL;
}

int PtlPTFree(ptl_handle_ni_t ni, ptl_pt_index_t index) {
    LOCKED;
    portal *p = &((node *)ni)->portals[index];
    assert(!p->lists[0] && !p->lists[1] && !p->unexpected);
    p->queue = NULL;
    return PTL_OK;
}

static int set_disabled(node *n, ptl_pt_index_t index, bool disabled) {
    LOCKED;
    n->portals[index].disabled = disabled;
    return PTL_OK;
}

int PtlPTEnable(ptl_handle_ni_t ni, ptl_pt_index_t index) { return set_disabled(ni, index, false); }
int PtlPTDisable(ptl_handle_ni_t ni, ptl_pt_index_t index) { return set_disabled(ni, index, true); }

/* A descriptor's handle is its node. */
int PtlMDBind(ptl_handle_ni_t ni, const ptl_md_t *md, ptl_handle_md_t *handle) {
    LOCKED;
    assert(!md->start && md->length == PTL_SIZE_MAX);
    ((node *)ni)->initiated = md->eq_handle;
    *handle = ni;
    return PTL_OK;
}

/* It refuses once, as if an acknowledgement were on its way, and then abandons the descriptor's transfers. */
int PtlMDRelease(ptl_handle_md_t handle) {
    LOCKED;
    node *n = handle;
    if (!n->asked_to_release) return n->asked_to_release = true, PTL_IN_USE;
    n->initiated = NULL;
    for (last_pending = &pending; *last_pending;) {
        transfer *t = *last_pending;
        if (t->from != handle) {
            last_pending = &t->next;
            continue;
        }
        *last_pending = t->next;
        free(t);
    }
    return PTL_OK;
}

int PtlEQAlloc(ptl_handle_ni_t ni, ptl_size_t count, ptl_handle_eq_t *handle) {
    assert(ni && !((node *)ni)->queue);
    queue *q = ((node *)ni)->queue = *handle = calloc(1, sizeof *q + count * sizeof *q->events);
    q->capacity = count;
    return PTL_OK;
}

int PtlNIInit(unsigned iface, unsigned options, uint32_t pid, const ptl_ni_limits_t *desired, ptl_ni_limits_t *actual, ptl_handle_ni_t *ni) {
    LOCKED;
    assert(iface == PTL_IFACE_DEFAULT && options == (PTL_NI_MATCHING | PTL_NI_PHYSICAL) && pid == PTL_PID_ANY && desired);
    static uint32_t nid;
    do nid = (nid + 1) % NODES;
    while (nodes[nid]);
    *ni = nodes[nid] = calloc(1, sizeof(node));
    nodes[nid]->nid = nid;
    *actual = (ptl_ni_limits_t){.max_entries = ENTRIES, .max_list_size = ENTRIES, .max_unexpected_headers = HEADERS,
                                .max_pt_index = PORTALS - 1, .max_msg_size = MAX_MESSAGE};
    return PTL_OK;
}

int PtlNIFini(ptl_handle_ni_t ni) {
    LOCKED;
    node *n = ni;
    assert(!n->initiated);
    free(n->queue);
    nodes[n->nid] = NULL;
    for (entry *older; n->all; n->all = older) {
        older = n->all->older;
        free(n->all);
    }
    free(n);
    return PTL_OK;
}

int PtlGetPhysId(ptl_handle_ni_t ni, ptl_process_t *id) { return *id = (ptl_process_t){.phys.nid = ((node *)ni)->nid}, PTL_OK; }
int PtlGetUid(ptl_handle_ni_t ni, ptl_uid_t *uid) { return *uid = USER, ni ? PTL_OK : PTL_ARG_INVALID; }
int PtlHandleIsEqual(ptl_handle_any_t a, ptl_handle_any_t b) { return a == b; }
int PtlInit(void) { return mode("absent") ? PTL_FAIL : PTL_OK; }
