//go:build ofi && cgo

#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../native/native.h"

/* The rest of libfabric's interface is inline, and goes through its objects. */
#define FUNCTIONS(F) F(getinfo) F(dupinfo) F(freeinfo) F(fabric) F(strerror)
#define DECLARE(name) __typeof__(fi_##name) *name;
#define FIND(name) if (!(fi.name = dlsym(library, "fi_" #name))) return dlerror();
static struct { FUNCTIONS(DECLARE) } fi;

_Static_assert(sizeof(struct fi_context2) <= sizeof(((covey_slot *)0)->library), "a slot is an operation's context");

typedef struct {
    covey_mtl mtl;
    struct fi_info *choices, *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    size_t receives;    /* in flight */
    covey_slot *peeker; /* whose completion a peek is waiting for */
    char spare, address[FI_NAME_MAX * 4];
} endpoint;

#define E ((endpoint *)m)

static int started(ssize_t code) { return code == -FI_EAGAIN ? COVEY_AGAIN : (int)code; }

static int connect_to(covey_mtl *m, const void *address, uint64_t *peer) {
    int inserted = fi_av_insert(E->av, address, 1, peer, 0, NULL);
    return inserted == 1 ? 0 : inserted < 0 ? inserted : -FI_EADDRNOTAVAIL;
}

static bool inject(covey_mtl *m, uint64_t peer, uint64_t tag, void *data, size_t size) {
    return fi_tinject(E->ep, data, size, peer, tag) == 0;
}

static int start_send(covey_mtl *m, uint64_t peer, uint64_t tag, void *data, size_t size, covey_slot *slot) {
    slot->receiving = false;
    return started(fi_tsend(E->ep, data, size, NULL, peer, tag, slot));
}

/* ofi_rxm never ends the receive of a long message into no bytes, so an empty buffer is lent one. */
static struct iovec room_for(covey_mtl *m, covey_slot *slot, void *data, size_t size) {
    slot->event.size = size;
    return size ? (struct iovec){data, size} : (struct iovec){&E->spare, 1};
}

static int receiving(covey_mtl *m, covey_slot *slot, ssize_t code) {
    slot->receiving = code == 0;
    E->receives += code == 0;
    return started(code);
}

static int start_receive(covey_mtl *m, uint64_t tag, uint64_t ignore, void *data, size_t size, covey_slot *slot) {
    /* Receives that never match must leave room to take claimed messages. */
    if (E->receives >= E->info->rx_attr->size / 8 * 7) return COVEY_AGAIN;
    struct iovec room = room_for(m, slot, data, size);
    return receiving(m, slot, fi_trecv(E->ep, room.iov_base, room.iov_len, NULL, FI_ADDR_UNSPEC, tag, ignore, slot));
}

static void cancel(covey_mtl *m, covey_slot *slot) { fi_cancel(&E->ep->fid, slot); }

static void complete(covey_mtl *m, covey_slot *slot, uint64_t tag, size_t size, int outcome) {
    slot->event.tag = tag;
    if (slot == E->peeker) {
        slot->event.size = size;
        slot->event.outcome = outcome;
        E->peeker = NULL;
        return;
    }
    if (slot->receiving && outcome == COVEY_DONE && size > (size_t)slot->event.size) outcome = COVEY_TRUNCATED;
    if (outcome != COVEY_TRUNCATED) slot->event.size = size; /* or else the buffer is full */
    E->receives -= slot->receiving;
    covey_mtl_finish(m, slot, outcome);
}

static int outcome_of(int error) {
    switch (abs(error)) { /* providers differ in the sign */
    case FI_ECANCELED: return COVEY_CANCELLED;
    case FI_ETRUNC: return COVEY_TRUNCATED;
    case FI_ENOMSG: return COVEY_NOTHING;
    default: return -abs(error);
    }
}

static int progress(covey_mtl *m) {
    struct fi_cq_tagged_entry entries[16];
    ssize_t n = fi_cq_read(E->cq, entries, sizeof entries / sizeof *entries);
    for (ssize_t i = 0; i < n; i++) complete(m, entries[i].op_context, entries[i].tag, entries[i].len, COVEY_DONE);
    if (n == -FI_EAVAIL) {
        struct fi_cq_err_entry failed = {0};
        if ((n = fi_cq_readerr(E->cq, &failed, 0)) == 1) {
            if (!failed.op_context) return -abs(failed.err); /* an injected message is lost */
            complete(m, failed.op_context, failed.tag, failed.len, outcome_of(failed.err));
        }
    }
    return n >= 0 || n == -FI_EAGAIN ? 0 : n;
}

/* A peek's answer comes through the completion queue, without waiting for any peer. */
static int peek(covey_mtl *m, uint64_t tag, uint64_t ignore, bool claim, covey_slot *slot) {
    struct fi_msg_tagged wanted = {.addr = FI_ADDR_UNSPEC, .tag = tag, .ignore = ignore, .context = slot};
    int code = fi_trecvmsg(E->ep, &wanted, FI_PEEK | FI_COMPLETION | (claim ? FI_CLAIM : 0));
    if (code == -FI_EAGAIN || code == -FI_ENOMSG) return COVEY_NOTHING;
    for (E->peeker = slot; code == 0 && E->peeker;) code = progress(m);
    E->peeker = NULL;
    return code ? code : slot->event.outcome;
}

static int take(covey_mtl *m, void *data, size_t size, covey_slot *slot) {
    struct iovec room = room_for(m, slot, data, size);
    struct fi_msg_tagged claimed = {.msg_iov = &room, .iov_count = 1, .addr = FI_ADDR_UNSPEC, .tag = slot->event.tag, .context = slot};
    return receiving(m, slot, fi_trecvmsg(E->ep, &claimed, FI_CLAIM | FI_COMPLETION));
}

static bool arm(covey_mtl *m) {
    return m->descriptor < 0 || fi_trywait(E->fabric, (struct fid *[]){&E->cq->fid}, 1) != -FI_EAGAIN;
}

static const char *explain(int code) { return fi.strerror(-code); }

static void close_endpoint(covey_mtl *m) {
    if (E->ep) fi_close(&E->ep->fid);
    if (E->cq) fi_close(&E->cq->fid);
    if (E->av) fi_close(&E->av->fid);
    if (E->domain) fi_close(&E->domain->fid);
    if (E->fabric) fi_close(&E->fabric->fid);
    if (E->choices) fi.freeinfo(E->choices);
}

static const char *load(void) {
    /* Go's runtime gives pages back without the C library, where the default monitor would not see it. */
    setenv("FI_MR_CACHE_MONITOR", "userfaultfd", 0);
    /* In libfabric 1.17, a message that is too long for its receive breaks tcp's connection with the
       first of these on, and crashes ofi_rxm with the second. */
    setenv("FI_OFI_RXM_ENABLE_DYN_RBUF", "0", 0);
    setenv("FI_OFI_RXM_SAR_LIMIT", "0", 0);
    void *library = dlopen("libfabric.so.1", RTLD_NOW);
    if (!library) return dlerror();
    static bool found; /* other ranks of this process may be calling them */
    if (found) return NULL;
    FUNCTIONS(FIND)
    found = true;
    return NULL;
}

/* Excluded has a comma on each side of each name. A layered provider goes by its first name. */
static bool listed(const char *provider, const char *excluded) {
    char name[64];
    snprintf(name, sizeof name, ",%.*s,", (int)strcspn(provider, ";"), provider);
    return strstr(excluded, name);
}

static int choose(endpoint *e, const char *provider, const char *excluded) {
    struct fi_info *hints = fi.dupinfo(NULL);
    if (!hints) return -FI_ENOMEM;
    hints->caps = FI_TAGGED;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = *provider ? strdup(provider) : NULL;
    int code = fi.getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &e->choices);
    fi.freeinfo(hints);
    for (e->info = e->choices; e->info && listed(e->info->fabric_attr->prov_name, excluded);) e->info = e->info->next;
    return code == 0 && !e->info ? -FI_ENODATA : code;
}

static int open_queue(endpoint *e) {
    struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
    attr.size = e->info->rx_attr->size + e->info->tx_attr->size;
    if (fi_cq_open(e->domain, &attr, &e->cq, NULL) == 0) return fi_control(&e->cq->fid, FI_GETWAIT, &e->mtl.descriptor);
    attr.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(e->domain, &attr, &e->cq, NULL);
}

#define TRY(what, call) \
    if ((code = (call))) return snprintf(problem, room, "%s: %s", what, explain(code)), e

void *covey_ofi_open(const char *provider, const char *excluded, char *problem, size_t room) {
    endpoint *e = calloc(1, sizeof *e);
    if (!e) abort();
    e->mtl = (covey_mtl){connect_to, inject, start_send, start_receive, cancel, peek, take, progress, arm, explain, close_endpoint,
                         .address = e->address, .address_size = sizeof e->address, .descriptor = -1};
    COVEY_KEEP_SIGNALS;
    const char *missing = load();
    if (missing) return snprintf(problem, room, "%s", missing), e;
    int code;
    TRY("libfabric has no reliable tagged endpoint", choose(e, provider, excluded));
    TRY("fi_fabric", fi.fabric(e->info->fabric_attr, &e->fabric, NULL));
    TRY("fi_domain", fi_domain(e->fabric, e->info, &e->domain, NULL));
    TRY("fi_av_open", fi_av_open(e->domain, &(struct fi_av_attr){.type = e->info->domain_attr->av_type}, &e->av, NULL));
    TRY("fi_cq_open", open_queue(e));
    TRY("fi_endpoint", fi_endpoint(e->domain, e->info, &e->ep, NULL));
    TRY("fi_ep_bind", fi_ep_bind(e->ep, &e->av->fid, 0));
    TRY("fi_ep_bind", fi_ep_bind(e->ep, &e->cq->fid, FI_TRANSMIT | FI_RECV));
    TRY("fi_enable", fi_enable(e->ep));
    TRY("fi_getname", fi_getname(&e->ep->fid, e->address, &e->mtl.address_size));
    uint64_t format = e->info->ep_attr->mem_tag_format, longest = e->info->ep_attr->max_msg_size;
    e->mtl.name = e->info->fabric_attr->prov_name;
    e->mtl.tag_bits = format ? 64 - __builtin_clzll(format) : 64;
    e->mtl.max_inject = e->info->tx_attr->inject_size;
    e->mtl.max_message = longest > INT64_MAX ? INT64_MAX : longest;
    return e;
}
