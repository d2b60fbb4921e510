/* The mtl on Portals 4. A tag is a put's match bits, and a receive is an entry of the priority list, so
   Portals does the matching.

   A short message is one put. A long one starts as an empty put, whose offset is the message's size. Once that
   has matched, the receiver opens an entry on its buffer at its second portal, and puts a request at the
   sender's second portal. The sender then puts the bytes. So a send that waits holds nothing of Portals'.

   A refused put would be overtaken by the next, so a rank has one unacknowledged message with each peer.

   Messages with no receive land in the slabs of the overflow list. When those or Portals' headers run
   out, and for a probe, they all move to a queue here, which is therefore older than what Portals holds.
   Receives that Portals has no room for are kept here too, and are matched with the messages as those move. */
#include "interface.h"

enum { EAGER_LIMIT, MAX_PUT_SIZE };
static const covey_param params[] = {
    [EAGER_LIMIT] = {"eager_limit", COVEY_PARAM_SIZE, "8k", 1024, 1 << 20,
                     "The longest message that is sent before its receive is known. All ranks need the same."},
    [MAX_PUT_SIZE] = {"max_put_size", COVEY_PARAM_SIZE, "1g", 1024, 1 << 30, "The most of a longer message that one put carries."},
    {0},
};

enum { SLABS = 4, MESSAGES_PER_SLAB = 32, INBOXES = 2, MAX_ACTIVE = 2048 };

typedef struct message {
    struct message *next;
    uint64_t tag;
    uint64_t header; /* of a long one: the sender's second portal, and in the low half the id of the send */
    size_t size;
    ptl_process_t from;
} message; /* the bytes of a short one follow it */

/* A request asks for the next part of a long message. It lands in an inbox, whose match bits are the key.
   Those of the part are the key plus 1 plus the id of the receive. */
typedef struct {
    uint32_t send, receive; /* ids */
    uint32_t size;
    uint32_t last; /* the receiver wants no more */
} request;

typedef struct {
    address address;
    bool busy; /* a message is unacknowledged */
} peer;

typedef struct {
    const void *data;
    size_t size, offset;
    ptl_process_t to;
    ptl_pt_index_t portal;
    uint64_t match, header;
} put_arguments;

/* Each event of Portals points to an operation. */
typedef struct operation {
    enum {
        IDLE,
        SENDING,   /* the put that is to be matched is unacknowledged */
        ANNOUNCED, /* a long send waits for a request, or for its turn to answer one */
        ANSWERING, /* a part is unacknowledged */
        POSTED,    /* a receive is in the priority list */
        KEPT,      /* or in the module's kept */
        MATCHED,   /* it waits for its turn to request a part */
        LANDING,   /* the part has an entry */
        SLAB, INBOX, SEARCH,
    } state;
    struct operation *next; /* in one of the module's lists */
    covey_mtl_event event;
    char *data;
    size_t size, done; /* done counts the bytes of the parts so far, or those that have come to an inbox */
    ptl_handle_me_t entry;
    bool linked; /* the entry is in a list; a slab's stays so until Portals has freed the slab */

    put_arguments put; /* the latest */
    int64_t due, pause;
    request request;

    peer *to;
    bool requested, ending; /* the request is not answered yet; the latest put is the last */

    uint64_t ignore;
    message *claimed;
    int awaited; /* of a part: its arrival, and the acknowledgement of its request */
} operation;

typedef struct {
    operation *first, **end;
} list;

typedef struct {
    interface i;
    bool has_second;
    size_t max_put;
    int size;
    peer **peers; /* by rank; NULL until it is connected */

    operation **operations; /* by id */
    size_t operation_count;
    int active[LANDING + 1], max_active; /* by state */
    list requested, kept, matched, refused, ended;

    operation slabs[SLABS], inboxes[INBOXES], search;
    bool searching, found;
    long overflowed; /* messages in the slabs that have no receive */
    bool crowded, disabled, second_disabled;
    message *waiting, **last_waiting;
    char failure[80];
} module;

static void push(list *l, operation *o) {
    if (!l->first) l->end = &l->first;
    o->next = NULL;
    *l->end = o;
    l->end = &o->next;
}

static operation *remove_at(list *l, operation **link) {
    operation *o = *link;
    *link = o->next;
    if (!*link) l->end = link;
    return o;
}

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
    push(&m->ended, o);
}

/* append reports false if Portals has no room for the entry now. */
static bool append(module *m, operation *o, ptl_pt_index_t portal, ptl_me_t me, ptl_list_t list) {
    int result = PtlMEAppend(m->i.ni, portal, &me, list, o, &o->entry);
    if (result != PTL_NO_SPACE && result != PTL_LIST_TOO_LONG) fail(m, failure("PtlMEAppend", result));
    o->linked = result == PTL_OK;
    return o->linked;
}

static void put(module *m, operation *o) {
    const put_arguments *p = &o->put;
    int result = PtlPut(m->i.memory, (uintptr_t)p->data, p->size, PTL_ACK_REQ, p->to, p->portal, p->match, p->offset, o, p->header);
    fail(m, failure("PtlPut", result));
}

static void put_again(module *m) {
    int64_t time = now();
    for (operation **link = &m->refused.first; *link;) {
        if ((*link)->due > time) link = &(*link)->next;
        else put(m, remove_at(&m->refused, link));
    }
}

/* Sending */

static bool may_put(const module *m) { return m->active[SENDING] + m->active[ANSWERING] < m->max_active; }

static bool start_send(void *state, int rank, uint64_t tag, const void *data, size_t size, uint32_t id) {
    module *m = state;
    peer *to = m->peers[rank];
    if (to->busy || !may_put(m)) return false;
    to->busy = true;
    operation *o = prepare(m, id, data, size);
    o->to = to;
    o->ending = !is_long(m, size);
    o->put = (put_arguments){.data = data, .size = size, .to = process_of(&to->address), .portal = to->address.portal, .match = tag};
    if (!o->ending) {
        o->put.size = 0;
        o->put.offset = size;
        o->put.header = (uint64_t)m->i.own.second << 32 | id;
    }
    set_state(m, o, SENDING);
    put(m, o);
    return true;
}

/* A request may overtake the acknowledgement of the put that caused it. */
static void on_request(module *m, const request *r) {
    operation *o = r->send < m->operation_count ? m->operations[r->send] : NULL;
    if (!o || o->state < SENDING || o->state > ANSWERING || o->requested || r->size > o->size - o->done) return; /* the send has failed */
    o->request = *r;
    o->requested = true;
    if (o->state == ANNOUNCED) push(&m->requested, o);
}

static void on_acknowledged(module *m, operation *o, const char *error) {
    if (o->state == SENDING) o->to->busy = false;
    if (error || o->ending) {
        end(m, o, error);
        return;
    }
    set_state(m, o, ANNOUNCED);
    if (o->requested) push(&m->requested, o);
}

static void answer(module *m, operation *o) {
    o->put = (put_arguments){.data = o->data + o->done, .size = o->request.size, .to = o->put.to,
                             .portal = o->to->address.second, .match = m->i.key + 1 + o->request.receive};
    o->done += o->request.size;
    o->ending = o->request.last;
    o->requested = false;
    set_state(m, o, ANSWERING);
    put(m, o);
}

/* Receiving */

enum { ONE_PUT = PTL_ME_OP_PUT | PTL_ME_USE_ONCE | PTL_ME_EVENT_UNLINK_DISABLE };

/* open_part makes the entry for the next part of a long message. The request follows once that is linked. */
static bool open_part(module *m, operation *o) {
    o->request.size = MIN(o->event.size - o->done, m->max_put);
    ptl_me_t me = entry(&m->i, o->data + o->done, o->request.size, ONE_PUT, m->i.key + 1 + o->event.id, 0);
    if (!append(m, o, m->i.own.second, me, PTL_PRIORITY_LIST)) return false;
    o->done += o->request.size;
    o->request.last = o->done == o->event.size;
    o->awaited = 2;
    set_state(m, o, LANDING);
    return true;
}

static void on_part_event(module *m, operation *o, const ptl_event_t *e) {
    const char *error = explain(e);
    if (e->type == PTL_EVENT_LINK && !error) {
        put(m, o);
        return;
    }
    if (error) o->event.error = error;
    o->awaited--;
    if (e->type == PTL_EVENT_PUT) {
        o->linked = false;
    } else if (error) {
        if (o->linked && e->type != PTL_EVENT_LINK && PtlMEUnlink(o->entry) != PTL_OK) return; /* the part is arriving */
        o->linked = false;
        o->awaited = 0;
    }
    if (o->awaited > 0) return;
    if (o->event.error || o->request.last) {
        end(m, o, o->event.error);
        return;
    }
    set_state(m, o, MATCHED);
    push(&m->matched, o);
}

static message message_of(const ptl_event_t *e) {
    /* One of the two terms is 0. */
    return (message){.tag = e->match_bits, .header = e->hdr_data, .size = e->rlength + e->remote_offset, .from = e->initiator};
}

/* match gives a message to a receive. Bytes is NULL if a short one is in place already. */
static void match(module *m, operation *o, const message *matched, const void *bytes) {
    o->event.tag = matched->tag;
    o->event.size = MIN(matched->size, o->size);
    o->event.truncated = matched->size > o->size;
    if (is_long(m, matched->size)) {
        o->request = (request){.send = (uint32_t)matched->header, .receive = o->event.id};
        o->put = (put_arguments){.data = &o->request, .size = sizeof o->request, .to = matched->from, .portal = matched->header >> 32,
                                 .match = m->i.key};
        set_state(m, o, MATCHED);
        push(&m->matched, o);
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
    message moved = message_of(e);
    for (operation **link = &m->kept.first; *link; link = &(*link)->next) {
        if (((*link)->event.tag ^ moved.tag) & ~(*link)->ignore) continue;
        match(m, remove_at(&m->kept, link), &moved, e->start);
        return;
    }
    message *copy = allocate(1, sizeof *copy + e->rlength);
    *copy = moved;
    if (e->rlength) memcpy(copy + 1, e->start, e->rlength);
    *m->last_waiting = copy;
    m->last_waiting = &copy->next;
}

static void on_event(module *m, const ptl_event_t *e) {
    if (e->type == PTL_EVENT_PT_DISABLED) {
        if (e->pt_index == m->i.own.second) m->second_disabled = true;
        else m->disabled = m->crowded = true;
        return;
    }
    if (e->type == PTL_EVENT_SEND && !explain(e)) return; /* the acknowledgement is what counts */
    if (e->type == PTL_EVENT_PUT_OVERFLOW) m->overflowed--;
    operation *o = e->user_ptr;
    if (e->ni_fail_type == PTL_NI_PT_DISABLED) {
        o->due = back_off(&o->pause);
        push(&m->refused, o);
        return;
    }
    switch (o->state) {
    case SENDING:
    case ANSWERING: on_acknowledged(m, o, explain(e)); break;
    case POSTED: on_match(m, o, e); break;
    case LANDING: on_part_event(m, o, e); break;
    case SEARCH: on_search_event(m, e); break;
    case SLAB:
        if (e->type == PTL_EVENT_PUT) m->overflowed++;
        else if (e->type == PTL_EVENT_AUTO_UNLINK) m->crowded = true;
        else if (e->type == PTL_EVENT_AUTO_FREE) o->linked = false;
        break;
    case INBOX:
        fail(m, explain(e));
        if (e->mlength == sizeof(request)) on_request(m, e->start);
        o->done = (o->done + e->mlength) % o->size;
        o->linked = o->done != 0;
        break;
    default: break; /* it has failed already */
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
    ptl_me_t any = entry(&m->i, NULL, 0, ONE_PUT, 0, UINT64_MAX);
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

/* move_parts starts what waits for its turn. The limits keep the event queue from overflowing. */
static void move_parts(module *m) {
    while (m->requested.first && may_put(m)) answer(m, remove_at(&m->requested, &m->requested.first));
    while (m->matched.first && m->active[LANDING] < m->max_active && open_part(m, m->matched.first))
        remove_at(&m->matched, &m->matched.first);
}

static bool take(void *state, void *data, size_t size, uint32_t id) {
    module *m = state;
    message *claimed = operation_of(m, id)->claimed;
    match(m, prepare(m, id, data, size), claimed, claimed + 1);
    free(claimed);
    return true;
}

static bool start_receive(void *state, uint64_t tag, uint64_t ignore, void *data, size_t size, uint32_t id) {
    module *m = state;
    message **link = find(m, tag, ignore);
    if (*link) {
        claim_message(m, link, id);
        return take(m, data, size, id);
    }
    operation *o = prepare(m, id, data, size);
    ptl_me_t me = entry(&m->i, data, size, ONE_PUT | PTL_ME_EVENT_LINK_DISABLE, tag, ignore);
    /* Portals matches first, so it must not get a receive that is younger than a kept one. */
    bool posted = !m->kept.first && m->active[POSTED] < m->max_active && append(m, o, m->i.own.portal, me, PTL_PRIORITY_LIST);
    set_state(m, o, posted ? POSTED : KEPT);
    if (posted) return true;
    o->event.tag = tag;
    o->ignore = ignore;
    push(&m->kept, o);
    return true;
}

static void cancel(void *state, uint32_t id) {
    module *m = state;
    operation *o = operation_of(m, id);
    read_events(m);
    if (o->state == KEPT) {
        operation **link = &m->kept.first;
        while (*link != o) link = &(*link)->next;
        remove_at(&m->kept, link);
    } else if (o->state != POSTED || PtlMEUnlink(o->entry) != PTL_OK) {
        return;
    }
    o->linked = false;
    o->event = (covey_mtl_event){.id = id, .cancelled = true};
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

static bool must_move(const module *m) { return m->crowded || (m->kept.first && m->overflowed > 0); }

static void make_room(module *m) {
    bool disabled = m->disabled, moving = must_move(m);
    m->disabled = m->crowded = false;
    if (moving) move_overflowed(m);
    unsigned options = PTL_ME_OP_PUT | PTL_ME_MANAGE_LOCAL | PTL_ME_EVENT_LINK_DISABLE;
    for (operation *slab = m->slabs; slab < m->slabs + SLABS; slab++) {
        if (slab->linked) continue;
        ptl_me_t me = entry(&m->i, slab->data, slab->size, options, 0, UINT64_MAX);
        me.min_free = m->i.own.limit;
        append(m, slab, m->i.own.portal, me, PTL_OVERFLOW_LIST);
    }
    for (operation *inbox = m->inboxes; inbox < m->inboxes + INBOXES; inbox++) {
        if (inbox->linked) continue;
        ptl_me_t me = entry(&m->i, inbox->data, inbox->size, options | PTL_ME_EVENT_UNLINK_DISABLE, m->i.key, 0);
        me.min_free = sizeof(request);
        append(m, inbox, m->i.own.second, me, PTL_PRIORITY_LIST);
    }
    if (disabled) fail(m, failure("PtlPTEnable", PtlPTEnable(m->i.ni, m->i.own.portal)));
    if (m->second_disabled) fail(m, failure("PtlPTEnable", PtlPTEnable(m->i.ni, m->i.own.second)));
    m->second_disabled = false;
}

static int poll_queue(void *state, covey_mtl_event *events, int room) {
    module *m = state;
    read_events(m);
    make_room(m);
    move_parts(m);
    if (m->refused.first) put_again(m);
    if (*m->failure) {
        events->error = m->failure;
        return -1;
    }
    int n = 0;
    while (n < room && m->ended.first) events[n++] = remove_at(&m->ended, &m->ended.first)->event;
    return n;
}

static bool arm(void *state) {
    module *m = state;
    read_events(m);
    move_parts(m);
    return !m->ended.first && !must_move(m) && !m->second_disabled && !*m->failure;
}

static void unlink_entry(operation *o) {
    if (o->linked) PtlMEUnlink(o->entry);
}

static void close_module(void *state) {
    module *m = state;
    if (m->i.own.limit) {
        PtlPTDisable(m->i.ni, m->i.own.portal);
        if (m->has_second) PtlPTDisable(m->i.ni, m->i.own.second);
        m->kept.first = NULL;
        read_events(m);
        move_overflowed(m); /* a slab with messages cannot be unlinked */
    }
    for (size_t id = 0; id < m->operation_count; id++)
        if (m->operations[id]) unlink_entry(m->operations[id]);
    for (int n = 0; n < SLABS; n++) unlink_entry(&m->slabs[n]);
    for (int n = 0; n < INBOXES; n++) unlink_entry(&m->inboxes[n]);
    if (m->has_second) PtlPTFree(m->i.ni, m->i.own.second);
    if (!close_interface(&m->i)) return;

    for (size_t id = 0; id < m->operation_count; id++) {
        if (m->operations[id]) free(m->operations[id]->claimed);
        free(m->operations[id]);
    }
    for (message *next; m->waiting; m->waiting = next) {
        next = m->waiting->next;
        free(m->waiting);
    }
    for (int n = 0; n < SLABS; n++) free(m->slabs[n].data);
    for (int n = 0; n < INBOXES; n++) free(m->inboxes[n].data);
    for (int rank = 0; rank < m->size; rank++) free(m->peers[rank]);
    free(m->peers);
    free(m->operations);
    free(m);
}

static const char *start(module *m, const covey_env *env, covey_properties *properties) {
    const char *reason = open_interface(&m->i, env);
    if (reason) return reason;
    const ptl_ni_limits_t *limits = &m->i.limits;
    int entries = MIN(limits->max_entries, limits->max_list_size);
    if (entries < 4 * (SLABS + INBOXES)) return "Portals has too few list entries";
    m->max_active = MIN(entries / 4, MAX_ACTIVE);
    m->max_put = MIN((ptl_size_t)env->values[MAX_PUT_SIZE].number, limits->max_msg_size);
    /* A message in a slab has 2 events, a posted receive 1, a put 2, a landing part 4, and a place in an inbox 1. */
    size_t eager = env->values[EAGER_LIMIT].number, headers = MIN(limits->max_unexpected_headers, 16 * MAX_HEADERS);
    reason = open_queue(&m->i, 2 * (headers + SLABS + 2) + (1 + 2 + 4 + INBOXES) * m->max_active, eager);
    if (reason) return reason;
    ptl_pt_index_t second;
    TRY(PtlPTAlloc, m->i.ni, PTL_PT_FLOWCTRL, m->i.queue, PTL_PT_ANY, &second);
    m->i.own.second = second;
    m->has_second = true;
    for (int n = 0; n < INBOXES; n++)
        m->inboxes[n] = (operation){.state = INBOX, .data = allocate(m->max_active, sizeof(request)), .size = m->max_active * sizeof(request)};
    for (int n = 0; n < SLABS; n++)
        m->slabs[n] = (operation){.state = SLAB, .data = allocate(MESSAGES_PER_SLAB, eager), .size = MESSAGES_PER_SLAB * eager};
    make_room(m);
    publish(&m->i, m, properties);
    properties->tag_bits = 64;
    return NULL;
}

static const char *open_module(const covey_env *env, covey_properties *properties) {
    module *m = allocate(1, sizeof *m);
    m->size = env->size;
    m->peers = allocate(env->size, sizeof *m->peers);
    m->last_waiting = &m->waiting;
    m->search.state = SEARCH;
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
