/* The btl on Portals 4. A packet is one put, into the next of the receiver's buffers. The sender keeps a
   copy until the put is acknowledged. A refused packet may be overtaken, so packets have numbers, and the
   receiver holds back those that come early. */
#include "interface.h"

#include <sys/timerfd.h>
#include <unistd.h>

enum { MAX_SEND_SIZE, RECEIVE_BUFFERS };
static const covey_param params[] = {
    [MAX_SEND_SIZE] = {"max_send_size", COVEY_PARAM_SIZE, "16k", COVEY_MIN_PACKET, 1 << 20, "The longest packet. All ranks need the same."},
    [RECEIVE_BUFFERS] = {"receive_buffers", COVEY_PARAM_SIZE, "64", 1, 1024, "How many packets may arrive between two polls."},
    {0},
};

/* How many packets may be unacknowledged: with one peer, and in all. */
enum { WINDOW = 8, MAX_FLYING = 1024 };

typedef struct packet {
    struct packet *next;
    int rank;
    uint32_t number;
    int64_t due, pause; /* due is 0 unless it has been refused, and waits to be put again */
    bool refused;       /* at any time */
    size_t size;
    char data[];
} packet;

typedef struct {
    address address;
    uint32_t sent, received;
    int flying, refused; /* packets */
    bool lost;
} peer;

typedef struct buffer {
    struct buffer *next; /* in the module's spent */
    ptl_handle_me_t entry;
    bool linked;
    char *data;
} buffer;

typedef struct {
    interface i;
    int rank, size;
    peer **peers; /* by rank; NULL until it is used */
    buffer *buffers;
    int buffer_count;
    char *space; /* of the buffers */

    packet *unacknowledged; /* newest first */
    int flying, waiting;    /* how many of those are for peers that are not lost, and how many are due later */
    packet *early;
    buffer *spent;     /* to be appended at the next poll */
    packet *delivered; /* to be freed then */
    bool disabled;
    bool room; /* an acknowledgement has come since the last arm */

    const char *failure; /* of this rank's interface, which loses every peer */
    int reported;        /* how many ranks have been looked at since then */
    int timer;
    int64_t nap;
} module;

static peer *peer_of(module *m, int rank) {
    if (!m->peers[rank]) m->peers[rank] = allocate(1, sizeof(peer));
    return m->peers[rank];
}

static void free_packets(packet *p) {
    for (packet *next; p; p = next) {
        next = p->next;
        free(p);
    }
}

static const char *append_spent(module *m) {
    for (buffer *b; (b = m->spent); m->spent = b->next) {
        unsigned options = PTL_ME_OP_PUT | PTL_ME_USE_ONCE | PTL_ME_EVENT_LINK_DISABLE | PTL_ME_EVENT_UNLINK_DISABLE;
        ptl_me_t me = entry(&m->i, b->data, m->i.own.limit, options, m->i.key, 0);
        TRY(PtlMEAppend, m->i.ni, m->i.own.portal, &me, PTL_PRIORITY_LIST, b, &b->entry);
        b->linked = true;
    }
    if (m->disabled) TRY(PtlPTEnable, m->i.ni, m->i.own.portal);
    m->disabled = false;
    return NULL;
}

static void close_module(void *state) {
    module *m = state;
    if (m->i.own.limit) PtlPTDisable(m->i.ni, m->i.own.portal);
    for (ptl_event_t e; valid(m->i.queue) && PtlEQGet(m->i.queue, &e) == PTL_OK;)
        if (e.type == PTL_EVENT_PUT) ((buffer *)e.user_ptr)->linked = false;
    for (int n = 0; n < m->buffer_count; n++)
        if (m->buffers[n].linked) PtlMEUnlink(m->buffers[n].entry);
    if (m->timer > 0) close(m->timer);
    if (!close_interface(&m->i)) return;
    for (int rank = 0; rank < m->size; rank++) free(m->peers[rank]);
    free_packets(m->unacknowledged);
    free_packets(m->early);
    free_packets(m->delivered);
    free(m->peers);
    free(m->buffers);
    free(m->space);
    free(m);
}

static const char *start(module *m, const covey_env *env, covey_properties *properties) {
    size_t size = env->values[MAX_SEND_SIZE].number, count = env->values[RECEIVE_BUFFERS].number;
    const char *reason = open_interface(&m->i, env);
    if (!reason) reason = open_queue(&m->i, count + 2 * MAX_FLYING + 16, size);
    if (reason) return reason;
    m->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (m->timer < 0) return "it cannot make a timer";
    m->buffers = allocate(count, sizeof *m->buffers);
    m->space = allocate(count, size);
    for (; m->buffer_count < (int)count; m->buffer_count++) {
        m->buffers[m->buffer_count] = (buffer){.next = m->spent, .data = m->space + m->buffer_count * size};
        m->spent = &m->buffers[m->buffer_count];
    }
    publish(&m->i, m, properties);
    properties->descriptor = m->timer;
    properties->max_packet = size;
    return append_spent(m);
}

static const char *open_module(const covey_env *env, covey_properties *properties) {
    module *m = allocate(1, sizeof *m);
    m->rank = env->rank;
    m->size = env->size;
    m->peers = allocate(env->size, sizeof *m->peers);
    const char *reason = start(m, env, properties);
    if (reason) close_module(m);
    return reason;
}

static const char *connect_to(void *state, int rank, const void *bytes, size_t size) {
    module *m = state;
    return read_address(&m->i, &peer_of(m, rank)->address, bytes, size);
}

static void put(module *m, packet *p) {
    const address *to = &m->peers[p->rank]->address;
    int result = PtlPut(m->i.memory, (uintptr_t)p->data, p->size, PTL_ACK_REQ, process_of(to), to->portal, m->i.key, 0, p,
                        (uint64_t)m->rank << 32 | p->number);
    if (result != PTL_OK) m->failure = "PtlPut has failed";
}

static bool send_packet(void *state, int rank, const void *header, size_t header_size, const void *payload, size_t size) {
    module *m = state;
    peer *to = m->peers[rank];
    /* Nothing new follows a refused packet, which bounds what the receiver holds back. */
    if (to->flying == WINDOW || to->refused || to->lost || m->flying == MAX_FLYING || m->failure) return false;
    packet *p = allocate(1, sizeof *p + header_size + size);
    *p = (packet){.next = m->unacknowledged, .rank = rank, .number = to->sent++, .size = header_size + size};
    memcpy(p->data, header, header_size);
    if (size) memcpy(p->data + header_size, payload, size);
    m->unacknowledged = p;
    m->flying++;
    to->flying++;
    m->nap = 0;
    put(m, p);
    return true;
}

static void put_again(module *m) {
    int64_t time = now();
    for (packet *p = m->unacknowledged; p; p = p->next) {
        if (!p->due || p->due > time) continue;
        p->due = 0;
        m->waiting--;
        if (!m->peers[p->rank]->lost) put(m, p);
    }
}

/* The packets of a lost peer stay until the module closes. */
static void drop(void *state, int rank) {
    module *m = state;
    peer *to = peer_of(m, rank);
    if (to->lost) return;
    to->lost = true;
    m->flying -= to->flying;
    m->room = true;
}

/* These two return how many events they have stored. */

static int on_outcome(module *m, const ptl_event_t *e, covey_btl_event *out) {
    packet *p = e->user_ptr;
    peer *to = m->peers[p->rank];
    if (to->lost) return 0;
    if (e->ni_fail_type == PTL_NI_PT_DISABLED) {
        to->refused += !p->refused;
        p->refused = true;
        p->due = back_off(&p->pause);
        m->waiting++;
        return 0;
    }
    m->room = true;
    if (explain(e)) {
        drop(m, p->rank);
        *out = (covey_btl_event){.rank = p->rank, .error = explain(e)};
        return 1;
    }
    to->refused -= p->refused;
    to->flying--;
    m->flying--;
    packet **link = &m->unacknowledged;
    while (*link != p) link = &(*link)->next;
    *link = p->next;
    free(p);
    return 0;
}

static int on_arrival(module *m, const ptl_event_t *e, covey_btl_event *out) {
    buffer *b = e->user_ptr;
    b->linked = false;
    b->next = m->spent;
    m->spent = b;
    uint32_t rank = e->hdr_data >> 32, number = e->hdr_data;
    if (rank >= (uint32_t)m->size) return 0;
    peer *from = peer_of(m, rank);
    if (explain(e) || number == from->received) {
        from->received++;
        *out = (covey_btl_event){.rank = rank, .packet = b->data, .size = e->mlength, .error = explain(e)};
        return 1;
    }
    packet *p = allocate(1, sizeof *p + e->mlength);
    *p = (packet){.next = m->early, .rank = rank, .number = number, .size = e->mlength};
    memcpy(p->data, b->data, p->size);
    m->early = p;
    return 0;
}

/* release_early stores the event of a packet that was held back, if its turn has come. */
static bool release_early(module *m, covey_btl_event *out) {
    for (packet **link = &m->early, *p; (p = *link); link = &p->next) {
        if (p->number != m->peers[p->rank]->received) continue;
        m->peers[p->rank]->received++;
        *link = p->next;
        p->next = m->delivered;
        m->delivered = p;
        *out = (covey_btl_event){.rank = p->rank, .packet = p->data, .size = p->size};
        return true;
    }
    return false;
}

static int lose_all(module *m, covey_btl_event *events, int room) {
    int n = 0;
    for (; n < room && m->reported < m->size; m->reported++)
        if (m->reported != m->rank) events[n++] = (covey_btl_event){.rank = m->reported, .error = m->failure};
    return n;
}

static int poll_queue(void *state, covey_btl_event *events, int room) {
    module *m = state;
    free_packets(m->delivered);
    m->delivered = NULL;
    if (!m->failure && append_spent(m)) m->failure = "Portals has refused a buffer";
    if (m->failure) return lose_all(m, events, room);
    if (m->waiting) put_again(m);
    int n = 0;
    while (n < room) {
        if (release_early(m, &events[n])) {
            n++;
            continue;
        }
        ptl_event_t e;
        int result = PtlEQGet(m->i.queue, &e);
        if (result != PTL_OK) {
            if (result != PTL_EQ_EMPTY) m->failure = "Portals has lost an event";
            break;
        }
        m->nap = 0;
        if (e.type == PTL_EVENT_PUT) n += on_arrival(m, &e, &events[n]);
        else if (e.type == PTL_EVENT_PT_DISABLED) m->disabled = true;
        else if (e.type == PTL_EVENT_ACK || (e.type == PTL_EVENT_SEND && explain(&e))) n += on_outcome(m, &e, &events[n]);
    }
    return n;
}

/* Portals has no descriptor to wait for, so a sleep is a nap. Naps grow from 50 us to 1 ms, so slowly that
   they add at most a sixteenth to a long wait. */
static bool arm(void *state) {
    module *m = state;
    bool work = m->failure ? m->reported < m->size : m->room || m->spent || m->disabled;
    m->room = false;
    m->nap = m->nap ? MIN(m->nap + m->nap / 16, 1000000) : 50000;
    return !work && timerfd_settime(m->timer, 0, &(struct itimerspec){.it_value.tv_nsec = m->nap}, NULL) == 0;
}

static bool drained(void *state) {
    module *m = state;
    return m->flying == 0 || m->failure;
}

const covey_btl covey_btl_v1 = {
    .priority = 2048, .params = params, .open = open_module, .connect = connect_to, .send = send_packet, .poll = poll_queue,
    .arm = arm, .drained = drained, .drop = drop, .close = close_module,
};
