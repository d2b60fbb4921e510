//go:build verbs && cgo

#include <dlfcn.h>

#include "calls.h"

#define DEFINE(result, name, parameters, arguments) \
    static result(*found_##name) parameters;        \
    result covey_##name parameters { return found_##name arguments; }
#define FIND(result, name, parameters, arguments) \
    if (!(found_##name = dlsym(library, #name))) return dlerror();

IBVERBS(DEFINE)
RDMACM(DEFINE)

/* After a fork, an old kernel would move the parent off the pages that the device writes. ibv_fork_init prevents that by
   keeping registered pages from the child, so it is left out where the library, from rdma-core 35 on, knows of no need. */
static void prepare_for_fork(void *library) {
    int (*is_safe)(void) = dlsym(library, "ibv_is_fork_initialized");
    if (!is_safe || !is_safe()) covey_ibv_fork_init(); /* it fails only if the program has registered memory by itself */
}

const char *covey_load_ibverbs(void) {
    void *library = dlopen("libibverbs.so.1", RTLD_NOW);
    if (!library) return dlerror();
    IBVERBS(FIND)
    prepare_for_fork(library);
    return NULL;
}

const char *covey_load_rdmacm(void) {
    void *library = dlopen("librdmacm.so.1", RTLD_NOW);
    if (!library) return dlerror();
    RDMACM(FIND)
    return NULL;
}

int covey_post_send(struct ibv_qp *qp, const struct covey_work *work) {
    struct ibv_sge piece = {work->local, work->length, work->lkey};
    struct ibv_send_wr *refused, request = {
        .wr_id = work->id, .sg_list = &piece, .num_sge = work->length > 0,
        .opcode = work->opcode, .send_flags = work->flags | IBV_SEND_SIGNALED,
    };
    if (work->path) {
        request.wr.ud.ah = work->path;
        request.wr.ud.remote_qpn = work->to;
        request.wr.ud.remote_qkey = work->qkey;
    } else if (work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
        request.wr.atomic.remote_addr = work->remote;
        request.wr.atomic.rkey = work->rkey;
        request.wr.atomic.compare_add = work->operand;
        request.wr.atomic.swap = work->swap;
    } else {
        request.wr.rdma.remote_addr = work->remote;
        request.wr.rdma.rkey = work->rkey;
    }
    return ibv_post_send(qp, &request, &refused);
}

int covey_post_receive(struct ibv_srq *srq, uint64_t id, uint64_t local, uint32_t length, uint32_t lkey) {
    struct ibv_sge piece = {local, length, lkey};
    struct ibv_recv_wr *refused, request = {.wr_id = id, .sg_list = &piece, .num_sge = 1};
    return ibv_post_srq_recv(srq, &request, &refused);
}
