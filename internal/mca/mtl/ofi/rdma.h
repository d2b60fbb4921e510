/* The one-sided part of endpoint.c. */
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <sys/random.h>

/* What a peer needs for a region. A provider takes either addresses or offsets from the start. */
typedef struct {
    uint64_t key, origin;
} region_key;

static void withdraw(covey_mtl *m, uintptr_t handle) {
    (void)m;
    fi_close(&((struct fid_mr *)handle)->fid);
}

static int expose(covey_mtl *m, void *data, size_t size, covey_region *out) {
    const struct fi_domain_attr *domain = E->info->domain_attr;
    uint64_t wanted = 0; /* where the provider leaves the key to us, nobody else can guess it */
    size_t width = domain->mr_key_size < sizeof wanted ? domain->mr_key_size : sizeof wanted;
    if (getrandom(&wanted, sizeof wanted, 0) != sizeof wanted) return -FI_EIO;
    if (width < sizeof wanted) wanted &= (1ull << 8 * width) - 1;
    struct fid_mr *region;
    int code = fi_mr_reg(E->domain, data, size, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, wanted, 0, &region, NULL);
    if (code) return code;
    out->handle = (uintptr_t)region;
    if (domain->mr_mode & FI_MR_ENDPOINT) code = fi_mr_bind(region, &E->ep->fid, 0) ?: fi_mr_enable(region);
    region_key key = {code ? 0 : fi_mr_key(region), domain->mr_mode & FI_MR_VIRT_ADDR ? 0 : (uintptr_t)data};
    if (key.key == FI_KEY_NOTAVAIL) code = -FI_ENOKEY;
    if (code) withdraw(m, out->handle);
    memcpy(out->key, &key, out->key_size = sizeof key);
    return code;
}

static int transfer(covey_mtl *m, const covey_transfer *t, covey_slot *slot) {
    region_key key;
    memcpy(&key, t->key, sizeof key);
    uint64_t at = t->address - key.origin;
    switch (t->access) {
    case COVEY_GET: return started(fi_read(E->ep, t->local, t->size, NULL, t->peer, at, key.key, slot));
    case COVEY_FETCH_ADD: return started(fi_fetch_atomic(E->ep, &slot->operand, 1, NULL, t->local, NULL, t->peer, at, key.key, FI_UINT64, FI_SUM, slot));
    case COVEY_COMPARE_SWAP:
        return started(fi_compare_atomic(E->ep, &slot->operand, 1, NULL, &slot->compare, NULL, t->local, NULL, t->peer, at, key.key, FI_UINT64, FI_CSWAP, slot));
    }
    struct fi_msg_rma put = {.msg_iov = &(struct iovec){t->local, t->size}, .desc = (void *[]){NULL}, .iov_count = 1, .addr = t->peer,
                             .rma_iov = &(struct fi_rma_iov){at, t->size, key.key}, .rma_iov_count = 1, .context = slot};
    return started(fi_writemsg(E->ep, &put, FI_COMPLETION | FI_DELIVERY_COMPLETE));
}

/* Where a target's own polls serve an access, the target sees no event, and so would nap through a stream of them
   unless a descriptor wakes it. That rules out Omni-Path's providers, and whatever EFA emulates, which includes atomics. */
static void ask_for_rdma(endpoint *e, const covey_ofi_request *r) {
    if (!r->rdma || !listed(e->info, ",tcp,net,verbs,cxi,efa,")) return;
    if (listed(e->info, ",efa,") || choose(e, r, e->info->fabric_attr->prov_name, e->extras | FI_RMA | FI_ATOMIC))
        choose(e, r, e->info->fabric_attr->prov_name, e->extras | FI_RMA);
}

/* The options are FI_OPT_EFA_EMULATED_READ and _WRITE, which headers before 1.18 lack. */
static bool efa_has_rdma(endpoint *e) {
    enum { FIRST = -(0xefa << 16) };
    for (int option = FIRST + 1; option <= FIRST + 2; option++) {
        bool emulated = true;
        if (fi_getopt(&e->ep->fid, FI_OPT_ENDPOINT, option, &emulated, &(size_t){sizeof emulated}) || emulated) return false;
    }
    return true;
}

/* offer_rdma follows fi_enable. */
static void offer_rdma(endpoint *e) {
    if (!(e->extras & FI_RMA) || (listed(e->info, ",efa,") && !efa_has_rdma(e))) return;
    size_t count;
    e->mtl.transfer = transfer, e->mtl.expose = expose, e->mtl.withdraw = withdraw;
    e->mtl.atomics = e->extras & FI_ATOMIC && !fi_fetch_atomicvalid(e->ep, FI_UINT64, FI_SUM, &count) &&
                     !fi_compare_atomicvalid(e->ep, FI_UINT64, FI_CSWAP, &count);
}
