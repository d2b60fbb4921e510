//go:build ucx && cgo

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include "../native/native.h"

#define FUNCTIONS(F) \
    F(ucp_init_version) F(ucp_cleanup) F(ucp_worker_create) F(ucp_worker_destroy) F(ucp_worker_get_address) \
    F(ucp_worker_release_address) F(ucp_worker_get_efd) F(ucp_worker_arm) F(ucp_worker_progress) F(ucp_ep_create) \
    F(ucp_tag_send_nbx) F(ucp_tag_recv_nbx) F(ucp_tag_probe_nb) F(ucp_tag_msg_recv_nbx) F(ucp_request_cancel) \
    F(ucp_tag_send_sync_nbx) F(ucp_request_free) F(ucs_status_string) F(ucp_config_read) F(ucp_config_print) \
    F(ucp_config_modify) F(ucp_config_release) F(ucp_context_print_info) F(ucp_context_query) F(ucm_vm_munmap) \
    F(ucp_mem_map) F(ucp_mem_unmap) F(ucp_rkey_pack) F(ucp_rkey_buffer_release) F(ucp_ep_rkey_unpack) F(ucp_rkey_destroy) \
    F(ucp_put_nbx) F(ucp_get_nbx) F(ucp_atomic_op_nbx) F(ucp_ep_flush_nbx) F(ucp_dt_create_generic) F(ucp_dt_destroy) \
    F(ucs_log_push_handler) F(ucs_log_pop_handler)
#define DECLARE(name) __typeof__(name) *name;
#define FIND(name) if (!(lib.name = dlsym(library, #name))) return dlerror();
static struct { FUNCTIONS(DECLARE) } lib;

typedef struct {
    covey_mtl mtl;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_request_param_t param;
    ucp_datatype_t stream; /* of one element, which is a slot */
    bool flowing; /* the last call of progress did work */
} state;

#define WORKER (((state *)m)->worker)

/* What a slot's words hold. The request is NULL once its operation has ended, and so is the key of a transfer. */
enum { OWNER, REQUEST, MESSAGE, KEY };

static int connect_to(covey_mtl *m, const void *address, uint64_t *peer) {
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    ucp_ep_h ep = NULL;
    ucs_status_t status = lib.ucp_ep_create(WORKER, &params, &ep);
    *peer = (uintptr_t)ep;
    return status;
}

static bool inject(covey_mtl *m, uint64_t peer, uint64_t tag, void *data, size_t size) {
    static const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    return lib.ucp_tag_send_nbx((ucp_ep_h)(uintptr_t)peer, data, size, tag, &at_once) == NULL;
}

static void ended(void *request, ucs_status_t status, void *user) {
    covey_slot *slot = user;
    if (slot->library[REQUEST] == request) lib.ucp_request_free(request); /* or else started does */
    if (slot->library[KEY]) lib.ucp_rkey_destroy(slot->library[KEY]);
    slot->library[REQUEST] = slot->library[KEY] = NULL;
    int outcome = status == UCS_ERR_CANCELED ? COVEY_CANCELLED : status == UCS_ERR_MESSAGE_TRUNCATED ? COVEY_TRUNCATED : status;
    covey_mtl_finish(slot->library[OWNER], slot, outcome);
}

/* UCX stores nothing of a message that is too long. */
static void received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *user) {
    covey_slot *slot = user;
    slot->event.tag = info->sender_tag;
    slot->event.size = status == UCS_OK ? info->length : 0;
    ended(request, status, user);
}

static void *start_pack(void *m, const void *slot, size_t count) { return (void *)slot; }
static void *start_unpack(void *m, void *slot, size_t count) { return slot; }
static size_t packed_size(void *slot) { return ((covey_slot *)slot)->stream_size; }
static void finish_stream(void *slot) {}

static void move(covey_slot *slot, void *part, size_t size, size_t offset, bool writing) {
    ((covey_mtl *)slot->library[OWNER])->move(slot->stream, part, size, offset, writing);
}

static size_t pack(void *slot, size_t offset, void *part, size_t room) {
    size_t left = packed_size(slot) - offset, size = left < room ? left : room;
    move(slot, part, size, offset, false);
    return size;
}

static ucs_status_t unpack(void *slot, size_t offset, const void *part, size_t size) {
    if (offset + size > packed_size(slot)) return UCS_ERR_MESSAGE_TRUNCATED;
    move(slot, (void *)part, size, offset, true);
    return UCS_OK;
}

/* The buffer and the count of a send or a receive. */
#define DATA slot->stream ? slot : data, slot->stream ? 1 : size

/* UCX reads only the fields that the mask names, and only during the call. */
static const ucp_request_param_t *prepare(covey_mtl *m, covey_slot *slot, bool receiving) {
    ucp_request_param_t *param = &((state *)m)->param;
    param->op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    param->user_data = slot;
    if (m->next.on_gpu) {
        param->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
        param->memory_type = UCS_MEMORY_TYPE_CUDA;
    }
    if (m->next.stream) {
        param->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        param->datatype = ((state *)m)->stream;
    }
    if (receiving) {
        param->op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL; /* only the callback is sure to be told the tag */
        param->cb.recv = received;
    } else {
        param->cb.send = ended;
    }
    slot->receiving = receiving;
    slot->library[OWNER] = m;
    slot->library[REQUEST] = slot; /* until the real one is known */
    return param;
}

/* The callback may have run already. */
static int started(covey_slot *slot, ucs_status_ptr_t request) {
    if (!UCS_PTR_IS_PTR(request)) {
        if (slot->library[REQUEST]) ended(NULL, UCS_PTR_STATUS(request), slot);
    } else if (slot->library[REQUEST]) {
        slot->library[REQUEST] = request;
    } else {
        lib.ucp_request_free(request);
    }
    return 0;
}

static int start_send(covey_mtl *m, uint64_t peer, uint64_t tag, void *data, size_t size, covey_slot *slot) {
    return started(slot, lib.ucp_tag_send_nbx((ucp_ep_h)(uintptr_t)peer, DATA, tag, prepare(m, slot, false)));
}

static int send_synchronous(covey_mtl *m, uint64_t peer, uint64_t tag, void *data, size_t size, covey_slot *slot) {
    return started(slot, lib.ucp_tag_send_sync_nbx((ucp_ep_h)(uintptr_t)peer, DATA, tag, prepare(m, slot, false)));
}

/* UCX finds a receive by hashing only if it ignores no bit. It keeps the others in one list. */
static int start_receive(covey_mtl *m, uint64_t tag, uint64_t ignore, void *data, size_t size, covey_slot *slot) {
    return started(slot, lib.ucp_tag_recv_nbx(WORKER, DATA, tag, ~ignore, prepare(m, slot, true)));
}

static void cancel(covey_mtl *m, covey_slot *slot) {
    if (slot->library[REQUEST]) lib.ucp_request_cancel(WORKER, slot->library[REQUEST]);
}

static int peek(covey_mtl *m, uint64_t tag, uint64_t ignore, bool claim, covey_slot *slot) {
    ucp_tag_recv_info_t info;
    if (!(slot->library[MESSAGE] = lib.ucp_tag_probe_nb(WORKER, tag, ~ignore, claim, &info))) return COVEY_NOTHING;
    slot->event.tag = info.sender_tag;
    slot->event.size = info.length;
    return COVEY_DONE;
}

static int take(covey_mtl *m, void *data, size_t size, covey_slot *slot) {
    return started(slot, lib.ucp_tag_msg_recv_nbx(WORKER, DATA, slot->library[MESSAGE], prepare(m, slot, true)));
}

#include "rdma.h"

/* A call may take in as little as one message, so a stream of them is fetched in batches. After a lone
   message, a look for the next would be a cache miss that delays the answer. */
static int progress(covey_mtl *m) {
    state *s = (state *)m;
    bool worked = lib.ucp_worker_progress(WORKER);
    for (int turn = 1; worked && s->flowing && turn < 16 && lib.ucp_worker_progress(WORKER); turn++) continue;
    s->flowing = worked;
    return 0;
}

static bool arm(covey_mtl *m) { return !lib.ucp_worker_progress(WORKER) && lib.ucp_worker_arm(WORKER) != UCS_ERR_BUSY; }

static const char *explain(int code) { return lib.ucs_status_string(code); }

/* A rank may end before the receipts of flow control have come. UCX would warn of each, on the program's output. */
static ucs_log_func_rc_t hide_warnings(const char *file, unsigned line, const char *function, ucs_log_level_t level,
                                       const ucs_log_component_config_t *config, const char *format, va_list values) {
    return level == UCS_LOG_LEVEL_WARN ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

static void destroy_worker(ucp_worker_h worker) {
    static pthread_mutex_t handlers = PTHREAD_MUTEX_INITIALIZER; /* they are the process's */
    pthread_mutex_lock(&handlers);
    lib.ucs_log_push_handler(hide_warnings);
    lib.ucp_worker_destroy(worker);
    lib.ucs_log_pop_handler();
    pthread_mutex_unlock(&handlers);
}

static void close_worker(covey_mtl *m) {
    for (size_t i = 0; i < m->slot_count; i++) {
        covey_slot *slot = m->slots[i];
        if (slot->receiving) cancel(m, slot);
        if (slot->library[REQUEST]) lib.ucp_request_free(slot->library[REQUEST]);
    }
    if (m->address) lib.ucp_worker_release_address(WORKER, m->address);
    if (WORKER) destroy_worker(WORKER);
    if (((state *)m)->stream) lib.ucp_dt_destroy(((state *)m)->stream);
    if (((state *)m)->context) lib.ucp_cleanup(((state *)m)->context);
}

/* UCX registers GPU memory itself. */
static int register_gpu(covey_mtl *m, uintptr_t base, size_t size, int ordinal, covey_gpu_memory *out) { return 0; }
static void release_gpu(covey_gpu_memory memory) {}

static bool takes_gpu_memory(state *s) {
    ucp_context_attr_t attr = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return lib.ucp_context_query(s->context, &attr) == UCS_OK && attr.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
}

void covey_ucx_forget(uintptr_t start, size_t size) { lib.ucm_vm_munmap((void *)start, size); }

/* Without its hooks in the C library, UCX keeps no registration past its operation. It reads the variable as it loads. */
bool covey_ucx_choose_hooks(bool wanted) {
    if (dlopen("libucs.so.0", RTLD_LAZY | RTLD_NOLOAD)) return true;
    if (!wanted) setenv("UCX_MEM_EVENTS", "no", 0);
    const char *setting = getenv("UCX_MEM_EVENTS");
    return !setting || strcmp(setting, "no");
}

static const char *load(void) {
    /* Another thread may get a signal before the program's handlers are put back. */
    setenv("UCX_ERROR_SIGNALS", "", 0);
    setenv("UCX_DEBUG_SIGNO", "0", 0);
    void *library = dlopen("libucp.so.0", RTLD_NOW);
    if (!library) return dlerror();
    static bool found; /* other ranks of this process may be calling them */
    if (found) return NULL;
    FUNCTIONS(FIND)
    found = true;
    return NULL;
}

/* UCX tells of its settings and its transports only by printing them. */
typedef struct {
    FILE *file;
    char *text;
    size_t size;
} printout;

static FILE *start_printout(printout *p) {
    if (!(p->file = open_memstream(&p->text, &p->size))) abort();
    return p->file;
}

/* printed ends a printout, and reports whether it holds any of the words, which end with NULL. */
static bool printed(printout *p, const char *words[]) {
    fclose(p->file);
    while (*words && !strstr(p->text, *words)) words++;
    free(p->text);
    return *words;
}

/* UCX's tcp knows neither btl_tcp_if_include nor the job's secret. It is left out unless the user has asked for UCX,
   or has listed its transports. */
static ucs_status_t start_context(state *s, const ucp_params_t *params, bool asked) {
    ucp_config_t *config;
    ucs_status_t status = lib.ucp_config_read(NULL, NULL, &config);
    if (status) return status;
    if (!asked) {
        printout p;
        lib.ucp_config_print(config, start_printout(&p), "", UCS_CONFIG_PRINT_CONFIG);
        if (printed(&p, (const char *[]){"UCX_TLS=all\n", NULL})) status = lib.ucp_config_modify(config, "TLS", "^tcp");
    }
    if (!status) status = lib.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, params, config, &s->context);
    lib.ucp_config_release(config);
    return status;
}

static bool uses_infiniband(state *s) {
    printout p;
    lib.ucp_context_print_info(s->context, start_printout(&p));
    return printed(&p, (const char *[]){"_verbs/", "_mlx5/", NULL}); /* as in rc_verbs/mlx5_0:1 */
}

#define TRY(name, ...) \
    if ((status = lib.name(__VA_ARGS__))) return snprintf(problem, room, #name ": %s", explain(status)), s

void *covey_ucx_open(size_t ranks, bool asked, bool rdma, char *problem, size_t room) {
    state *s = calloc(1, sizeof *s);
    if (!s) abort();
    s->mtl = (covey_mtl){connect_to, inject, start_send, start_receive, cancel, peek, take, progress, arm, explain, close_worker,
                         .send_synchronous = send_synchronous, .tag_bits = 64, .max_message = INT64_MAX,
                         .max_inject = 2048, .unsure_inject = 65, .takes_streams = true};
    COVEY_KEEP_SIGNALS;
    const char *missing = load();
    if (missing) return snprintf(problem, room, "%s", missing), s;
    ucp_params_t context = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                            .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP, .estimated_num_eps = ranks};
    if (rdma) {
        context.features |= UCP_FEATURE_RMA | UCP_FEATURE_AMO64;
        s->mtl.transfer = transfer, s->mtl.expose = expose, s->mtl.withdraw = withdraw, s->mtl.atomics = true;
    }
    ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE, .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status;
    if ((status = start_context(s, &context, asked))) return snprintf(problem, room, "ucp_init: %s", explain(status)), s;
    if (!asked && !uses_infiniband(s))
        return snprintf(problem, room, "UCX has no transport on the InfiniBand device; see ucx_info -d, UCX_TLS and UCX_NET_DEVICES"), s;
    s->mtl.forget = lib.ucm_vm_munmap;
    if (takes_gpu_memory(s)) {
        s->mtl.register_gpu = register_gpu;
        s->mtl.release_gpu = release_gpu;
    }
    static const ucp_generic_dt_ops_t in_parts = {start_pack, start_unpack, packed_size, pack, unpack, finish_stream};
    TRY(ucp_dt_create_generic, &in_parts, NULL, &s->stream);
    TRY(ucp_worker_create, s->context, &worker, &s->worker);
    TRY(ucp_worker_get_efd, s->worker, &s->mtl.descriptor);
    TRY(ucp_worker_get_address, s->worker, (ucp_address_t **)&s->mtl.address, &s->mtl.address_size);
    return s;
}
