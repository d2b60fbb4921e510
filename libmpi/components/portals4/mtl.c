/* The mtl on Portals 4. A tag is a put's match bits, and a receive is an entry of the priority list, so
   Portals does the matching.

   A short message is one put. A long one is an empty put, whose header data says where the receiver gets
   the bytes: from an entry at the sender's second portal. The receiver then puts a FIN there.

   A refused put would be overtaken by the next, so a rank has one unacknowledged message with each peer.

   Messages with no receive land in the slabs of the overflow list. When those or Portals' headers run
   out, and for a probe, they all move to a queue here, which is therefore older than what Portals holds. */
#include "interface.h"

enum { EAGER_LIMIT, MAX_GET_SIZE };
static const covey_param params[] = {
    [EAGER_LIMIT] = {"eager_limit", COVEY_PARAM_SIZE, "8k", 1024, 1 << 20,
                     "The longest message that is sent before its receive is known. All ranks need the same."},
    [MAX_GET_SIZE] = {"max_get_size", COVEY_PARAM_SIZE, "1g", 1024, 1 << 30, "The most of a longer message that one get fetches."},
    {0},
};

/* A put's header data holds the size of its message and, for a long one, the number of its entry and the portal of that. */
enum { SIZE_BITS = 40, NUMBER_BITS = 14, PORTAL_BITS = 10 };
#define LOW(bits) ((UINT64_C(1) << (bits)) - 1)

static uint64_t size_in(uint64_t header) { return header & LOW(SIZE_BITS); }
static unsigned number_in(uint64_t header) { return header >> SIZE_BITS & LOW(NUMBER_BITS); }
static unsigned portal_in(uint64_t header) { return header >> (SIZE_BITS + NUMBER_BITS); }

/* At the second portal, an entry's match bits are the key plus its number. A FIN has the number after the last. */
enum { FIN = 1 << NUMBER_BITS };

enum { SLABS = 4, MESSAGES_PER_SLAB = 32, MAX_ACTIVE = 2048 };

typedef struct message {
    struct message *next;
    uint64_t tag, header;
    size_t size;
    ptl_process_t from;
} message; /* the bytes of a short one follow it */

typedef struct {
    address address;
    bool busy; /* a message is unacknowledged */
} peer;

/* Each event of Portals points to an operation. */
typedef struct operation {
    enum { IDLE, SENDING, POSTED, FETCHING, SLAB, SEARCH, FIN_ENTRY } state;
    struct operation *next; /* in the module's ended or refused */
    covey_mtl_event event;
    char *data;
    size_t size;
    uint64_t header;
    ptl_handle_me_t entry;
    bool linked; /* the entry is in a list; a slab's stays so until Portals has freed the slab */

    peer *to;
    int awaited; /* of a send: the acknowledgement and, if it is long, the FIN */
    int64_t due, pause;

    message *claimed;
    ptl_process_t from;
    size_t fetched;
} operation;

typedef struct {
    interface i;
    ptl_pt_index_t second;
    bool has_second;
    size_t max_get;
    int size;
    peer **peers; /* by rank; NULL until it is connected */

    operation **operations; /* by id */
    size_t operation_count;
    int active[FETCHING + 1], max_active; /* by state */
    operation **exposed;                  /* long sends, by the number of their entry */
    unsigned exposed_count, max_exposed, next_number;
    operation *refused, *ended, **last_ended;

    operation slabs[SLABS], search, fin;
    bool searching, found;
    long overflowed; /* messages in the slabs that have no receive */
    bool crowded, disabled;
    message *waiting, **last_waiting;
    char failure[80];
} module;

static bool is_long(const module *m, size_t size) { return size > m->i.own.limit; }

static void fail(module *m, const char *reason) {
    if (reason && !*m->failure) snprintf(m->failure, sizeof m->failure, "%s", reason);
}

static operation *operation_of(module *m, uint32_t id) {
    if (id >= m->operation_count) {
        operation **more = allocate(2 * (size_t)id + 16, sizeof *more);
        if (m->operations) memcpy(more, m->operations, m->operation_count * sizeof *more);
        free(m->operations);
        m->operations = more;
        m->operation_count = 2 * (size_t)id + 16;
    }
    if (!m->operations[id]) m->operations[id] = allocate(1, sizeof(operation));
    return m->operations[id];
}

static void set_state(module *m, operation *o, int state) {
    m->active[o->state]--;
    o->state = state;
    m->active[state]++;
}

static operation *prepare(module *m, uint32_t id, const void *data, size_t size) {
    operation *o = operation_of(m, id);
    *o = (operation){.event.id = id, .data = (char *)data, .size = size};
    return o;
}

static void end(module *m, operation *o, const char *error) {
    set_state(m, o, IDLE);
    o->event.error = error;
    o->next = NULL;
    *m->last_ended = o;
    m->last_ended = &o->next;
}

/* append reports false if Portals has no room for the entry now. */
static bool append(module *m, operation *o, ptl_pt_index_t portal, ptl_me_t me, ptl_list_t list) {
    int result = PtlMEAppend(m->i.ni, portal, &me, list, o, &o->entry);
    if (result != PTL_NO_SPACE && result != PTL_LIST_TOO_LONG) fail(m, failure("PtlMEAppend", result));
    o->linked = result == PTL_OK;
    return o->linked;
}

/* Sending */

static void put(module *m, operation *o) {
    const address *to = &o->to->address;
    int result = PtlPut(m->i.memory, (uintptr_t)o->data, is_long(m, o->size) ? 0 : o->size, PTL_ACK_REQ, process_of(to), to->portal,
                        o->event.tag, 0, o, o->header);
    fail(m, failure("PtlPut", result));
}

/* expose lets the peer get a long message. Its put follows once the entry is linked. */
static bool expose(module *m, operation *o) {
    if (m->exposed_count == m->max_exposed) return false;
    while (m->exposed[m->next_number]) m->next_number = (m->next_number + 1) % m->max_exposed;
    uint64_t number = m->next_number;
    ptl_me_t me = entry(&m->i, o->data, o->size, PTL_ME_OP_GET | PTL_ME_EVENT_COMM_DISABLE, m->i.key + number, 0);
    me.match_id = process_of(&o->to->address);
    if (!append(m, o, m->second, me, PTL_PRIORITY_LIST)) return false;
    o->header = ((uint64_t)m->second << NUMBER_BITS | number) << SIZE_BITS | o->size;
    m->exposed[number] = o;
    m->exposed_count++;
    return true;
}

static bool start_send(void *state, int rank, uint64_t tag, const void *data, size_t size, uint32_t id) {
    module *m = state;
    if (m->peers[rank]->busy || m->active[SENDING] - (int)m->exposed_count >= m->max_active) return false;
    operation *o = prepare(m, id, data, size);
    if (size > LOW(SIZE_BITS)) {
        end(m, o, "a message must be shorter than 1 TiB");
        return true;
    }
    bool exposes = is_long(m, size);
    o->header = size;
    o->to = m->peers[rank];
    o->event.tag = tag;
    o->awaited = 1 + exposes;
    if (exposes && !expose(m, o)) return false;
    set_state(m, o, SENDING);
    o->to->busy = true;
    if (!exposes) put(m, o);
    return true;
}

static void settle_send(module *m, operation *o, const char *error) {
    o->awaited--;
    if (o->awaited > 0 && !error) return;
    if (is_long(m, o->size)) {
        /* Portals may still be finishing its reply to the last get. */
        while (PtlMEUnlink(o->entry) == PTL_IN_USE) continue;
        o->linked = false;
        m->exposed[number_in(o->header)] = NULL;
        m->exposed_count--;
    }
    end(m, o, error);
}

static void on_send_event(module *m, operation *o, const ptl_event_t *e) {
    if (e->type == PTL_EVENT_LINK && !explain(e)) {
        put(m, o);
    } else if (e->ni_fail_type == PTL_NI_PT_DISABLED) {
        o->due = back_off(&o->pause);
        o->next = m->refused;
        m->refused = o;
    } else {
        o->to->busy = false;
        settle_send(m, o, explain(e));
    }
}

static void put_again(module *m) {
    int64_t time = now();
    for (operation **link = &m->refused, *o; (o = *link);) {
        if (o->due > time) {
            link = &o->next;
            continue;
        }
        *link = o->next;
        put(m, o);
    }
}

/* Receiving */

/* fetch gets the next part of a long message, or sends the FIN. */
static void fetch(module *m, operation *o) {
    size_t offset = o->fetched, size = MIN(o->event.size - offset, m->max_get);
    unsigned portal = portal_in(o->header), number = number_in(o->header);
    o->fetched += size;
    if (size) fail(m, failure("PtlGet", PtlGet(m->i.memory, (uintptr_t)o->data + offset, size, o->from, portal, m->i.key + number, offset, o)));
    else fail(m, failure("PtlPut", PtlPut(m->i.memory, 0, 0, PTL_ACK_REQ, o->from, portal, m->i.key + FIN, 0, o, number)));
}

static message message_of(const ptl_event_t *e) {
    return (message){.tag = e->match_bits, .header = e->hdr_data, .size = size_in(e->hdr_data), .from = e->initiator};
}

/* match gives a message to a receive. Bytes is NULL if a short one is in place already. */
static void match(module *m, operation *o, const message *matched, const void *bytes) {
    o->event.tag = matched->tag;
    o->event.size = MIN(matched->size, o->size);
    o->event.truncated = matched->size > o->size;
    if (is_long(m, matched->size)) {
        o->header = matched->header;
        o->from = matched->from;
        set_state(m, o, FETCHING);
        fetch(m, o);
        return;
    }
    if (bytes && o->event.size) memcpy(o->data, bytes, o->event.size);
    end(m, o, NULL);
}

static void on_match(module *m, operation *o, const ptl_event_t *e) {
    message matched = message_of(e);
    o->linked = false;
    if (explain(e)) end(m, o, explain(e));
    else match(m, o, &matched, e->type == PTL_EVENT_PUT_OVERFLOW ? e->start : NULL);
}

static void on_search_event(module *m, const ptl_event_t *e) {
    m->searching = false;
    m->found = e->type == PTL_EVENT_PUT_OVERFLOW;
    if (!m->found) return;
    fail(m, explain(e));
    size_t size = is_long(m, size_in(e->hdr_data)) ? 0 : size_in(e->hdr_data);
    message *kept = allocate(1, sizeof *kept + size);
    *kept = message_of(e);
    if (size) memcpy(kept + 1, e->start, size);
    *m->last_waiting = kept;
    m->last_waiting = &kept->next;
}

static void on_event(module *m, const ptl_event_t *e) {
    if (e->type == PTL_EVENT_PT_DISABLED) {
        m->disabled = m->crowded = true;
        return;
    }
    if (e->type == PTL_EVENT_SEND && !explain(e)) return; /* the acknowledgement is what counts */
    if (e->type == PTL_EVENT_PUT_OVERFLOW) m->overflowed--;
    operation *o = e->user_ptr;
    switch (o->state) {
    case IDLE: break; /* it has failed already */
    case SENDING: on_send_event(m, o, e); break;
    case POSTED: on_match(m, o, e); break;
    case SEARCH: on_search_event(m, e); break;
    case FETCHING:
        if (e->type == PTL_EVENT_REPLY && !explain(e)) fetch(m, o);
        else end(m, o, explain(e));
        break;
    case SLAB:
        if (e->type == PTL_EVENT_PUT) m->overflowed++;
        else if (e->type == PTL_EVENT_AUTO_UNLINK) m->crowded = true;
        else if (e->type == PTL_EVENT_AUTO_FREE) o->linked = false;
        break;
    case FIN_ENTRY:
        if (e->hdr_data < m->max_exposed && m->exposed[e->hdr_data]) settle_send(m, m->exposed[e->hdr_data], NULL);
        break;
    }
}

static void read_events(module *m) {
    while (!*m->failure) {
        ptl_event_t e;
        int result = PtlEQGet(m->i.queue, &e);
        if (result == PTL_EQ_EMPTY) return;
        if (result == PTL_OK) on_event(m, &e);
        fail(m, failure("PtlEQGet", result));
    }
}

/* move_overflowed moves the messages that have landed in the slabs to the module's queue. It waits for each
   search, so that no receive can overtake a message that is in neither place. */
static void move_overflowed(module *m) {
    ptl_me_t any = entry(&m->i, NULL, 0, PTL_ME_OP_PUT | PTL_ME_USE_ONCE | PTL_ME_EVENT_UNLINK_DISABLE, 0, UINT64_MAX);
    m->found = true;
    for (long left = m->overflowed; left > 0 && m->found && !*m->failure; left--) {
        m->searching = true;
        fail(m, failure("PtlMESearch", PtlMESearch(m->i.ni, m->i.own.portal, &any, PTL_SEARCH_DELETE, &m->search)));
        while (m->searching && !*m->failure) read_events(m);
    }
}

/* find returns the link to the oldest message of the module's queue that matches, or to the end. */
static message **find(module *m, uint64_t tag, uint64_t ignore) {
    message **link = &m->waiting;
    while (*link && ((*link)->tag ^ tag) & ~ignore) link = &(*link)->next;
    return link;
}

static void claim_message(module *m, message **link, uint32_t id) {
    operation_of(m, id)->claimed = *link;
    *link = (*link)->next;
    if (!*link) m->last_waiting = link;
}

static bool take(void *state, void *data, size_t size, uint32_t id) {
    module *m = state;
    message *claimed = operation_of(m, id)->claimed;
    if (is_long(m, claimed->size) && m->active[FETCHING] >= m->max_active) return false;
    match(m, prepare(m, id, data, size), claimed, claimed + 1);
    free(claimed);
    return true;
}

static bool start_receive(void *state, uint64_t tag, uint64_t ignore, void *data, size_t size, uint32_t id) {
    module *m = state;
    if (m->active[FETCHING] >= m->max_active) return false;
    message **link = find(m, tag, ignore);
    if (*link) {
        claim_message(m, link, id);
        return take(m, data, size, id);
    }
    if (m->active[POSTED] >= m->max_active) return false;
    operation *o = prepare(m, id, data, size);
    unsigned options = PTL_ME_OP_PUT | PTL_ME_USE_ONCE | PTL_ME_EVENT_LINK_DISABLE | PTL_ME_EVENT_UNLINK_DISABLE;
    if (!append(m, o, m->i.own.portal, entry(&m->i, data, size, options, tag, ignore), PTL_PRIORITY_LIST)) return false;
    set_state(m, o, POSTED);
    return true;
}

static void cancel(void *state, uint32_t id) {
    module *m = state;
    operation *o = operation_of(m, id);
    read_events(m);
    if (o->state != POSTED || PtlMEUnlink(o->entry) != PTL_OK) return;
    o->linked = false;
    o->event.cancelled = true;
    end(m, o, NULL);
}

static bool probe(void *state, uint64_t tag, uint64_t ignore, bool claim, uint32_t id, covey_mtl_event *out) {
    module *m = state;
    read_events(m);
    move_overflowed(m);
    message **link = find(m, tag, ignore);
    if (!*link) return false;
    *out = (covey_mtl_event){.tag = (*link)->tag, .size = (*link)->size};
    if (claim) claim_message(m, link, id);
    return true;
}

/* The module */

static void make_room(module *m) {
    bool disabled = m->disabled, crowded = m->crowded;
    m->disabled = m->crowded = false;
    if (crowded) move_overflowed(m);
    for (operation *slab = m->slabs; slab < m->slabs + SLABS; slab++) {
        if (slab->linked) continue;
        ptl_me_t me = entry(&m->i, slab->data, slab->size, PTL_ME_OP_PUT | PTL_ME_MANAGE_LOCAL | PTL_ME_EVENT_LINK_DISABLE, 0, UINT64_MAX);
        me.min_free = m->i.own.limit;
        append(m, slab, m->i.own.portal, me, PTL_OVERFLOW_LIST);
    }
    if (disabled) fail(m, failure("PtlPTEnable", PtlPTEnable(m->i.ni, m->i.own.portal)));
}

static int poll_queue(void *state, covey_mtl_event *events, int room) {
    module *m = state;
    read_events(m);
    make_room(m);
    if (m->refused) put_again(m);
    if (*m->failure) {
        events->error = m->failure;
        return -1;
    }
    int n = 0;
    for (; n < room && m->ended; m->ended = m->ended->next) events[n++] = m->ended->event;
    if (!m->ended) m->last_ended = &m->ended;
    return n;
}

static bool arm(void *state) {
    module *m = state;
    read_events(m);
    return !m->ended && !m->crowded && !*m->failure;
}

static void unlink_entry(operation *o) {
    if (o->linked) PtlMEUnlink(o->entry);
}

static void close_module(void *state) {
    module *m = state;
    if (m->i.own.limit) {
        PtlPTDisable(m->i.ni, m->i.own.portal);
        read_events(m);
        move_overflowed(m); /* a slab with messages cannot be unlinked */
    }
    for (size_t id = 0; id < m->operation_count; id++)
        if (m->operations[id]) unlink_entry(m->operations[id]);
    for (int n = 0; n < SLABS; n++) unlink_entry(&m->slabs[n]);
    unlink_entry(&m->fin);
    if (m->has_second) PtlPTFree(m->i.ni, m->second);
    close_interface(&m->i);

    for (size_t id = 0; id < m->operation_count; id++) {
        if (m->operations[id]) free(m->operations[id]->claimed);
        free(m->operations[id]);
    }
    for (message *next; m->waiting; m->waiting = next) {
        next = m->waiting->next;
        free(m->waiting);
    }
    for (int n = 0; n < SLABS; n++) free(m->slabs[n].data);
    for (int rank = 0; rank < m->size; rank++) free(m->peers[rank]);
    free(m->peers);
    free(m->operations);
    free(m->exposed);
    free(m);
}

static const char *start(module *m, const covey_env *env, covey_properties *properties) {
    const char *reason = open_interface(&m->i, env);
    if (reason) return reason;
    const ptl_ni_limits_t *limits = &m->i.limits;
    int entries = MIN(limits->max_entries, limits->max_list_size);
    if (entries < 4 * (SLABS + 1)) return "Portals has too few list entries";
    m->max_active = MIN(entries / 4, MAX_ACTIVE);
    m->max_exposed = MIN(entries / 2, 1 << NUMBER_BITS);
    m->exposed = allocate(m->max_exposed, sizeof *m->exposed);
    m->max_get = MIN((ptl_size_t)env->values[MAX_GET_SIZE].number, limits->max_msg_size);
    /* Each message that can be in a slab has two events, and so has each operation that can be active. */
    size_t eager = env->values[EAGER_LIMIT].number, headers = MIN(limits->max_unexpected_headers, 16 * MAX_HEADERS);
    reason = open_queue(&m->i, 2 * (headers + m->max_exposed + 3 * m->max_active + SLABS), eager, properties);
    if (reason) return reason;
    TRY(PtlPTAlloc, m->i.ni, 0, m->i.queue, PTL_PT_ANY, &m->second);
    m->has_second = true;
    if (m->second > LOW(PORTAL_BITS)) return "Portals has no free portal below 1024";
    ptl_me_t fin = entry(&m->i, NULL, 0, PTL_ME_OP_PUT | PTL_ME_EVENT_LINK_DISABLE, m->i.key + FIN, 0);
    if (!append(m, &m->fin, m->second, fin, PTL_PRIORITY_LIST)) return "Portals has refused a list entry";
    for (int n = 0; n < SLABS; n++)
        m->slabs[n] = (operation){.state = SLAB, .data = allocate(MESSAGES_PER_SLAB, eager), .size = MESSAGES_PER_SLAB * eager};
    make_room(m);
    properties->module = m;
    properties->tag_bits = 64;
    return NULL;
}

static const char *open_module(const covey_env *env, covey_properties *properties) {
    module *m = allocate(1, sizeof *m);
    m->size = env->size;
    m->peers = allocate(env->size, sizeof *m->peers);
    m->last_ended = &m->ended;
    m->last_waiting = &m->waiting;
    m->search.state = SEARCH;
    m->fin.state = FIN_ENTRY;
    const char *reason = start(m, env, properties);
    if (reason) close_module(m);
    return reason;
}

static const char *connect_to(void *state, int rank, const void *bytes, size_t size) {
    module *m = state;
    if (!m->peers[rank]) m->peers[rank] = allocate(1, sizeof(peer));
    return read_address(&m->i, &m->peers[rank]->address, bytes, size);
}

/* There is no inject, since a put may be refused and then needs a poll. */
const covey_mtl covey_mtl_v1 = {
    .priority = 30, .params = params, .open = open_module, .connect = connect_to, .send = start_send, .receive = start_receive,
    .cancel = cancel, .probe = probe, .take = take, .poll = poll_queue, .arm = arm, .close = close_module,
};
