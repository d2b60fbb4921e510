//go:build ofi && cgo

#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../native/native.h"
#include "endpoint.h"

/* The rest of libfabric's interface is inline, and goes through its objects. */
#define FUNCTIONS(F) F(getinfo) F(dupinfo) F(freeinfo) F(fabric) F(strerror) F(version)
#define DECLARE(name) __typeof__(fi_##name) *name;
#define FIND(name) if (!(fi.name = dlsym(library, "fi_" #name))) return dlerror();
static struct { FUNCTIONS(DECLARE) } fi;

_Static_assert(sizeof(struct fi_context2) <= sizeof(((covey_slot *)0)->library), "a slot is an operation's context");

typedef struct {
    covey_mtl mtl;
    struct fi_info *choices, *info;
    uint64_t extras; /* the capabilities that it has asked for beside FI_TAGGED */
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
    /* A message's completion data holds the sender's rank, and the mark above that. Either every message
       has it or none does, since ofi_rxm's answer to a peek does not say which. */
    bool with_data;
    uint64_t rank;
    int rank_bits;
    size_t receives;    /* in flight */
    covey_slot *peeker; /* whose completion a peek is waiting for */
    char spare, address[FI_NAME_MAX * 4];
} endpoint;

#define E ((endpoint *)m)

static int started(ssize_t code) { return code == -FI_EAGAIN ? COVEY_AGAIN : (int)code; }

static void *descriptor(covey_mtl *m) { return (void *)m->next.descriptor; }

static int connect_to(covey_mtl *m, const void *address, uint64_t *peer) {
    int inserted = fi_av_insert(E->av, address, 1, peer, 0, NULL);
    return inserted == 1 ? 0 : inserted < 0 ? inserted : -FI_EADDRNOTAVAIL;
}

static bool inject(covey_mtl *m, uint64_t peer, uint64_t tag, void *data, size_t size) {
    if (E->with_data) return fi_tinjectdata(E->ep, data, size, E->rank, peer, tag) == 0;
    return fi_tinject(E->ep, data, size, peer, tag) == 0;
}

static int send_marked(covey_mtl *m, uint64_t peer, uint64_t tag, uint32_t mark, void *data, size_t size, covey_slot *slot) {
    slot->receiving = false;
    return started(fi_tsenddata(E->ep, data, size, descriptor(m), (uint64_t)mark << E->rank_bits | E->rank, peer, tag, slot));
}

static int start_send(covey_mtl *m, uint64_t peer, uint64_t tag, void *data, size_t size, covey_slot *slot) {
    if (E->with_data) return send_marked(m, peer, tag, 0, data, size, slot);
    slot->receiving = false;
    return started(fi_tsend(E->ep, data, size, descriptor(m), peer, tag, slot));
}

/* ofi_rxm never ends the receive of a long message into no bytes, so an empty buffer is lent one. */
static struct iovec room_for(covey_mtl *m, covey_slot *slot, void *data, size_t size) {
    slot->event.size = size;
    return size ? (struct iovec){data, size} : (struct iovec){&E->spare, 1};
}

static fi_addr_t sender(const covey_slot *slot) { return slot->peer ? slot->peer - 1 : FI_ADDR_UNSPEC; }

static int receiving(covey_mtl *m, covey_slot *slot, ssize_t code) {
    slot->receiving = code == 0;
    E->receives += code == 0;
    return started(code);
}

static int start_receive(covey_mtl *m, uint64_t tag, uint64_t ignore, void *data, size_t size, covey_slot *slot) {
    /* Receives that never match must leave room to take claimed messages. */
    if (E->receives >= E->info->rx_attr->size / 8 * 7) return COVEY_AGAIN;
    struct iovec room = room_for(m, slot, data, size);
    return receiving(m, slot, fi_trecv(E->ep, room.iov_base, room.iov_len, descriptor(m), sender(slot), tag, ignore, slot));
}

static void cancel(covey_mtl *m, covey_slot *slot) { fi_cancel(&E->ep->fid, slot); }

static void complete(covey_mtl *m, covey_slot *slot, const struct fi_cq_tagged_entry *entry, int outcome) {
    size_t size = entry->len;
    uint64_t data = E->with_data ? entry->data : 0;
    slot->event.tag = entry->tag;
    slot->event.from = E->with_data ? (data & ((1ull << E->rank_bits) - 1)) + 1 : 0;
    slot->event.mark = data >> E->rank_bits & ((1ull << m->mark_bits) - 1);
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
    for (ssize_t i = 0; i < n; i++) complete(m, entries[i].op_context, &entries[i], COVEY_DONE);
    if (n == -FI_EAVAIL) {
        struct fi_cq_err_entry failed = {0};
        if ((n = fi_cq_readerr(E->cq, &failed, 0)) == 1) {
            if (!failed.op_context) return -abs(failed.err); /* an injected message is lost */
            struct fi_cq_tagged_entry entry = {.len = failed.len, .data = failed.data, .tag = failed.tag};
            complete(m, failed.op_context, &entry, outcome_of(failed.err));
        }
    }
    return n >= 0 || n == -FI_EAGAIN ? 0 : n;
}

/* A peek's answer comes through the completion queue, without waiting for any peer. */
static int peek(covey_mtl *m, uint64_t tag, uint64_t ignore, bool claim, covey_slot *slot) {
    struct fi_msg_tagged wanted = {.addr = sender(slot), .tag = tag, .ignore = ignore, .context = slot};
    int code = fi_trecvmsg(E->ep, &wanted, FI_PEEK | FI_COMPLETION | (claim ? FI_CLAIM : 0));
    if (code == -FI_EAGAIN || code == -FI_ENOMSG) return COVEY_NOTHING;
    for (E->peeker = slot; code == 0 && E->peeker;) code = progress(m);
    E->peeker = NULL;
    return code ? code : slot->event.outcome;
}

static int take(covey_mtl *m, void *data, size_t size, covey_slot *slot) {
    struct iovec room = room_for(m, slot, data, size);
    struct fi_msg_tagged claimed = {.msg_iov = &room, .iov_count = 1, .addr = sender(slot), .tag = slot->event.tag, .context = slot};
    void *memory = descriptor(m);
    if (memory) claimed.desc = &memory;
    return receiving(m, slot, fi_trecvmsg(E->ep, &claimed, FI_CLAIM | FI_COMPLETION));
}

static void release_gpu(covey_gpu_memory memory) { fi_close(&((struct fid_mr *)memory.handle)->fid); }

/* A provider that offers FI_HMEM may serve only other makers' GPUs, and then fails here. */
static int register_gpu(covey_mtl *m, uintptr_t base, size_t size, int ordinal, covey_gpu_memory *out) {
    struct fi_mr_attr attr = {.mr_iov = &(struct iovec){(void *)base, size}, .iov_count = 1, .access = FI_SEND | FI_RECV,
                              .requested_key = base, .iface = FI_HMEM_CUDA, .device.cuda = ordinal};
    struct fid_mr *region;
    int code = fi_mr_regattr(E->domain, &attr, 0, &region);
    if (code) return code;
    if (E->info->domain_attr->mr_mode & FI_MR_ENDPOINT) code = fi_mr_bind(region, &E->ep->fid, 0) ?: fi_mr_enable(region);
    *out = (covey_gpu_memory){(uintptr_t)region, (uintptr_t)fi_mr_desc(region)};
    if (code) release_gpu(*out);
    return code;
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

/* libfabric asks for faults in user mode only, which any user may have, from version 2 on. */
static bool may_use_userfaultfd(void) {
    enum { USER_MODE_ONLY = 1 };
    int fd = syscall(SYS_userfaultfd, O_CLOEXEC | (FI_MAJOR(fi.version()) >= 2 ? USER_MODE_ONLY : 0));
    if (fd >= 0) close(fd);
    return fd >= 0;
}

/* Go's runtime gives pages back without the C library, where the default monitor would not see it.
   EFA and Slingshot fail if the monitor that is named cannot start, and EFA also if its cache has none. */
static void choose_monitor(void) {
    if (getenv("FI_MR_CACHE_MONITOR")) return;
    bool monitored = may_use_userfaultfd();
    setenv("FI_MR_CACHE_MONITOR", monitored ? "userfaultfd" : "disabled", 0);
    if (!monitored) setenv("FI_EFA_MR_CACHE_ENABLE", "0", 0);
}

/* libfabric reads its variables at the first call that needs a provider. */
static const char *load(const covey_ofi_request *r) {
    static bool found; /* other ranks of this process may be calling them */
    if (found) return NULL;
    /* libfabric may link libinfinipath, which takes signals as it loads. If another thread got SIGTERM before
       the handlers were put back, that library would exit with 1 and leave a file in the program's folder. */
    setenv("IPATH_NO_BACKTRACE", "1", 0);
    void *library = dlopen("libfabric.so.1", RTLD_NOW);
    if (!library) return dlerror();
    FUNCTIONS(FIND)
    found = true;
    choose_monitor();
    /* In libfabric 1.17, a message that is too long for its receive breaks tcp's connection with the
       first of these on, and crashes ofi_rxm with the second. */
    setenv("FI_OFI_RXM_ENABLE_DYN_RBUF", "0", 0);
    setenv("FI_OFI_RXM_SAR_LIMIT", "0", 0);
    /* Omni-Path keeps jobs apart by these. */
    setenv("FI_OPX_UUID", r->key, 0);
    setenv("FI_PSM2_UUID", r->uuid, 0);
    setenv("FI_PSM3_UUID", r->uuid, 0);
    return NULL;
}

/* The list has a comma on each side of each name. A layered provider goes by its first name. */
static bool listed(const struct fi_info *info, const char *list) {
    const char *provider = info->fabric_attr->prov_name;
    char name[64];
    snprintf(name, sizeof name, ",%.*s,", (int)strcspn(provider, ";"), provider);
    return strstr(list, name);
}

/* A domain has the name of its device, to which EFA adds "-rdm". */
static bool is_on(const struct fi_info *info, const char *device) {
    const char *domain = info->domain_attr->name;
    size_t n = strlen(device);
    return n && domain && !strncmp(domain, device, n) && (domain[n] == '\0' || domain[n] == '-');
}

static int tag_bits(const struct fi_info *info) {
    uint64_t format = info->ep_attr->mem_tag_format;
    return format ? 64 - __builtin_clzll(format) : 64;
}

/* RDMA is not worth another provider, or narrower tags or completion data. */
static bool as_good(const struct fi_info *info, const struct fi_info *old) {
    return !strcmp(info->fabric_attr->prov_name, old->fabric_attr->prov_name) && tag_bits(info) == tag_bits(old) &&
           info->domain_attr->cq_data_size >= old->domain_attr->cq_data_size;
}

/* choose takes the first provider that is not excluded, on the wanted device if it offers that. It changes nothing if it fails. */
static int choose(endpoint *e, const covey_ofi_request *r, const char *provider, uint64_t extras) {
    struct fi_info *hints = fi.dupinfo(NULL), *choices = NULL, *first;
    if (!hints) return -FI_ENOMEM;
    hints->caps = FI_TAGGED | extras;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT | (extras & FI_HMEM ? FI_MR_HMEM : 0);
    hints->domain_attr->cq_data_size = extras & FI_DIRECTED_RECV ? 4 : 0;
    hints->tx_attr->op_flags = extras & FI_RMA ? FI_DELIVERY_COMPLETE : 0; /* which a put needs */
    hints->fabric_attr->prov_name = *provider ? strdup(provider) : NULL;
    /* For a caller of an interface before 1.18, EFA leaves its RDMA off, and with that any use of GPU memory. */
    int code = fi.getinfo(fi.version() >= FI_VERSION(1, 18) ? FI_VERSION(1, 18) : FI_VERSION(1, 9), NULL, NULL, 0, hints, &choices);
    fi.freeinfo(hints);
    if (code) return code;
    for (first = choices; first && (listed(first, r->excluded) || (extras & FI_RMA && !as_good(first, e->info)));) first = first->next;
    if (!first) return fi.freeinfo(choices), -FI_ENODATA;
    if (e->choices) fi.freeinfo(e->choices);
    e->choices = choices;
    e->extras = extras;
    e->info = first;
    while (e->info && (strcmp(e->info->fabric_attr->prov_name, first->fabric_attr->prov_name) || !is_on(e->info, r->device))) e->info = e->info->next;
    if (!e->info) e->info = first;
    e->info->tx_attr->op_flags &= ~FI_DELIVERY_COMPLETE; /* and a message does not */
    return 0;
}

/* divide_data turns to matching by sender where the tags are too short, and offers marks where it has the bits.
   Covey matches for shm, and that carries no marks. */
static void divide_data(endpoint *e, const covey_ofi_request *r) {
    if (tag_bits(e->info) < r->tag_bits) e->mtl.directed = choose(e, r, e->info->fabric_attr->prov_name, e->extras | FI_DIRECTED_RECV) == 0;
    e->rank = r->rank;
    e->rank_bits = r->rank_bits;
    int spare = 8 * (int)e->info->domain_attr->cq_data_size - e->rank_bits;
    if (spare > 0 && !listed(e->info, ",shm,")) e->mtl.mark_bits = spare < 32 ? spare : 32;
    e->with_data = e->mtl.directed || e->mtl.mark_bits;
    e->mtl.send_marked = send_marked;
}

/* Only these providers are known to make the descriptor readable when a message arrives. psm2 and psm3 give
   one and never do, opx and EFA refuse in different ways, and on Slingshot it adds to every message's latency. */
static int open_queue(endpoint *e) {
    struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
    attr.size = e->info->rx_attr->size + e->info->tx_attr->size;
    if (listed(e->info, ",tcp,net,sockets,verbs,") && fi_cq_open(e->domain, &attr, &e->cq, NULL) == 0) {
        if (fi_control(&e->cq->fid, FI_GETWAIT, &e->mtl.descriptor)) e->mtl.descriptor = -1;
        return 0;
    }
    attr.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(e->domain, &attr, &e->cq, NULL);
}

#include "rdma.h"

/* With FI_HMEM some providers ask the driver about every buffer, which a host with no GPU is spared. */
static bool has_gpu(void) { return access("/dev/nvidiactl", F_OK) == 0 || dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); }

#define TRY(what, call) \
    if ((code = (call))) return snprintf(problem, room, "%s: %s", what, explain(code)), e

void *covey_ofi_open(const covey_ofi_request *r, char *problem, size_t room) {
    endpoint *e = calloc(1, sizeof *e);
    if (!e) abort();
    e->mtl = (covey_mtl){connect_to, inject, start_send, start_receive, cancel, peek, take, progress, arm, explain, close_endpoint,
                         .address = e->address, .address_size = sizeof e->address, .descriptor = -1};
    COVEY_KEEP_SIGNALS;
    const char *missing = load(r);
    if (missing) return snprintf(problem, room, "%s", missing), e;
    int code;
    TRY("libfabric has no reliable tagged endpoint", choose(e, r, r->provider, 0));
    if (r->gpus && has_gpu() && choose(e, r, e->info->fabric_attr->prov_name, FI_HMEM) == 0) {
        e->mtl.register_gpu = register_gpu;
        e->mtl.release_gpu = release_gpu;
    }
    divide_data(e, r);
    ask_for_rdma(e, r);
    TRY("fi_fabric", fi.fabric(e->info->fabric_attr, &e->fabric, NULL));
    TRY("fi_domain", fi_domain(e->fabric, e->info, &e->domain, NULL));
    TRY("fi_av_open", fi_av_open(e->domain, &(struct fi_av_attr){.type = e->info->domain_attr->av_type}, &e->av, NULL));
    TRY("fi_cq_open", open_queue(e));
    TRY("fi_endpoint", fi_endpoint(e->domain, e->info, &e->ep, NULL));
    TRY("fi_ep_bind", fi_ep_bind(e->ep, &e->av->fid, 0));
    TRY("fi_ep_bind", fi_ep_bind(e->ep, &e->cq->fid, FI_TRANSMIT | FI_RECV));
    TRY("fi_enable", fi_enable(e->ep));
    TRY("fi_getname", fi_getname(&e->ep->fid, e->address, &e->mtl.address_size));
    offer_rdma(e);
    uint64_t longest = e->info->ep_attr->max_msg_size;
    e->mtl.name = e->info->fabric_attr->prov_name;
    e->mtl.tag_bits = tag_bits(e->info);
    e->mtl.max_inject = e->info->tx_attr->inject_size;
    e->mtl.max_message = longest > INT64_MAX ? INT64_MAX : longest;
    return e;
}
