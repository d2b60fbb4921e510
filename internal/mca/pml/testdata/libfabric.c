/* A libfabric.so.1 that has four providers, each made of the tcp provider of the real one (REAL)
   and of what sets the hardware's apart. Messages are short, so that tests reach the limit.

   cxi   Tags have 48 bits, and a message has at most 100,001 bytes.
   psm2  Tags have 60 bits, completion data has 4 bytes, and a message has at most 65,535.
         The queue has a descriptor, which no arrival makes readable.
   opx   The queue accepts FI_WAIT_FD, and then has no descriptor to give.
   efa   The queue refuses FI_WAIT_FD. The domain fails if the cache is on and has no monitor.

   With FI_HMEM each takes the memory of libcuda's double, and aborts unless that comes with its registration.

   Each has two cards, and writes the name of each that is opened to the standard output if
   COVEY_TEST_SHOW_CARD is set. The first that is opened decides the habits for the whole process. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REALLY(name) ((__typeof__(name) *)dlsym(dlopen(REAL, RTLD_NOW), #name))

typedef struct {
    const char *name, *domains[2];
    int tag_bits;
    size_t data_size, longest;
} provider;

static const provider providers[] = {
    {"cxi", {"cxi0", "cxi1"}, 48, 8, 100001},
    {"psm2", {"psm2", "psm2"}, 60, 4, 65535},
    {"opx", {"hfi1_0", "hfi1_1"}, 64, 4, SIZE_MAX},
    {"efa", {"rdmap0s11-rdm", "rdmap0s1-rdm"}, 64, 4, SIZE_MAX},
};
static const provider *chosen;

static const provider *find(const char *name) {
    for (size_t i = 0; name && i < sizeof providers / sizeof *providers; i++)
        if (!strcmp(name, providers[i].name)) return &providers[i];
    return NULL;
}

/* libinfinipath, which Debian's libfabric links, takes the program's signals as it loads. */
__attribute__((constructor)) static void load(void) {
    if (!getenv("IPATH_NO_BACKTRACE")) fputs("libinfinipath would take SIGTERM\n", stderr), abort();
}

static bool is(const char *name) { return !strcmp(chosen->name, name); }

uint32_t fi_version(void) { return FI_VERSION(1, 22); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REALLY(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REALLY(fi_freeinfo)(info); }
const char *fi_strerror(int code) { return REALLY(fi_strerror)(code); }

static void rename_to(char **name, const char *to) {
    free(*name);
    *name = strdup(to);
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **out) {
    const provider *p = find(hints->fabric_attr->prov_name);
    if (!p) return -FI_ENODATA;
    struct fi_info *over_tcp = fi_dupinfo(hints), *real;
    rename_to(&over_tcp->fabric_attr->prov_name, "tcp;ofi_rxm");
    if (hints->caps & FI_HMEM && !(hints->domain_attr->mr_mode & FI_MR_HMEM)) return -FI_ENODATA;
    over_tcp->caps &= ~FI_HMEM;
    int code = REALLY(fi_getinfo)(version < REALLY(fi_version)() ? version : REALLY(fi_version)(), node, service, flags, over_tcp, &real);
    fi_freeinfo(over_tcp);
    if (code) return code;
    for (int i = 0; i < 2; i++, out = &(*out)->next) {
        struct fi_info *info = *out = fi_dupinfo(real);
        rename_to(&info->fabric_attr->prov_name, p->name);
        rename_to(&info->domain_attr->name, p->domains[i]);
        info->ep_attr->mem_tag_format = 0xAAAAAAAAAAAAAAAAull >> (64 - p->tag_bits);
        info->ep_attr->max_msg_size = p->longest;
        info->domain_attr->cq_data_size = p->data_size;
    }
    fi_freeinfo(real);
    return 0;
}

/* as_tcp returns a copy that the real library knows. */
static struct fi_info *as_tcp(const struct fi_info *info) {
    struct fi_info *copy = fi_dupinfo(info);
    rename_to(&copy->fabric_attr->prov_name, "tcp;ofi_rxm");
    rename_to(&copy->domain_attr->name, "lo");
    copy->ep_attr->max_msg_size = 1 << 30;
    return copy;
}

/* Each object gets a copy of its table of functions, in which some are replaced. */
static struct fi_ops_fabric real_fabric, our_fabric;
static struct fi_ops_domain real_domain, our_domain;
static struct fi_ops_tagged real_tagged, our_tagged;
static struct fi_ops real_queue, our_queue;
#define REPLACE(kind, table, ...) \
    if (!real_##kind.size) real_##kind = our_##kind = *table, __VA_ARGS__; \
    table = &our_##kind

static struct fi_ops_mr real_memory, our_memory;

typedef struct {
    struct fid_mr mr;
    char *start, *end; /* both NULL once it is closed */
} gpu_region;

static int close_region(struct fid *fid) { return ((gpu_region *)fid)->start = ((gpu_region *)fid)->end = NULL, 0; }

static int register_memory(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags, struct fid_mr **out) {
    static struct fi_ops functions = {.close = close_region};
    if (attr->iface != FI_HMEM_CUDA) return real_memory.regattr(domain, attr, flags, out);
    gpu_region *r = malloc(sizeof *r);
    *r = (gpu_region){{.fid.ops = &functions, .mem_desc = r}, attr->mr_iov->iov_base, (char *)attr->mr_iov->iov_base + attr->mr_iov->iov_len};
    *out = &r->mr;
    return 0;
}

static void *to_host(const void *buf, size_t size, gpu_region *r) {
    if (!r) return (void *)buf;
    if ((char *)buf < r->start || (char *)buf + size > r->end) abort();
    void *(*reach)(const void *, size_t) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "double_reach");
    return reach(buf, size);
}

static ssize_t receive(struct fid_ep *ep, void *buf, size_t size, void *desc, fi_addr_t from, uint64_t tag, uint64_t ignore, void *context) {
    return real_tagged.recv(ep, to_host(buf, size, desc), size, NULL, from, tag, ignore, context);
}

static ssize_t receive_message(struct fid_ep *ep, const struct fi_msg_tagged *given, uint64_t flags) {
    if (!given->desc) return real_tagged.recvmsg(ep, given, flags);
    struct iovec room = {to_host(given->msg_iov->iov_base, given->msg_iov->iov_len, *given->desc), given->msg_iov->iov_len};
    struct fi_msg_tagged message = *given;
    message.msg_iov = &room;
    message.desc = NULL;
    return real_tagged.recvmsg(ep, &message, flags);
}

static bool fits(size_t size, uint64_t data, uint64_t tag) {
    return size <= chosen->longest && (chosen->data_size == 8 || data <= UINT32_MAX) && (chosen->tag_bits == 64 || tag >> chosen->tag_bits == 0);
}

static ssize_t send_plain(struct fid_ep *ep, const void *buf, size_t size, void *desc, fi_addr_t to, uint64_t tag, void *context) {
    return fits(size, 0, tag) ? real_tagged.send(ep, to_host(buf, size, desc), size, NULL, to, tag, context) : -FI_EMSGSIZE;
}

static ssize_t send_data(struct fid_ep *ep, const void *buf, size_t size, void *desc, uint64_t data, fi_addr_t to, uint64_t tag, void *context) {
    return fits(size, data, tag) ? real_tagged.senddata(ep, to_host(buf, size, desc), size, NULL, data, to, tag, context) : -FI_EMSGSIZE;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
    struct fi_info *real = as_tcp(info);
    int code = real_domain.endpoint(domain, real, ep, context);
    fi_freeinfo(real);
    if (code) return code;
    REPLACE(tagged, (*ep)->tagged, our_tagged.send = send_plain, our_tagged.senddata = send_data,
            our_tagged.recv = receive, our_tagged.recvmsg = receive_message);
    return 0;
}

static int control_queue(struct fid *fid, int command, void *argument) {
    if (command == FI_GETWAIT && is("opx")) return -FI_ENOSYS;
    if (command == FI_GETWAIT && is("psm2")) return *(int *)argument = eventfd(0, EFD_CLOEXEC), 0;
    return real_queue.control(fid, command, argument);
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context) {
    if (is("efa") && attr->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
    int code = real_domain.cq_open(domain, attr, cq, context);
    if (code) return code;
    REPLACE(queue, (*cq)->fid.ops, our_queue.control = control_queue);
    return 0;
}

static bool is_set_to(const char *variable, const char *value) { return getenv(variable) && !strcmp(getenv(variable), value); }

static bool monitor_fails(void) {
    if (!is_set_to("FI_MR_CACHE_MONITOR", "userfaultfd")) return false;
    int fd = syscall(SYS_userfaultfd, O_CLOEXEC);
    return fd < 0 || close(fd);
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    if (!chosen) chosen = find(info->fabric_attr->prov_name);
    if (is("cxi") && monitor_fails()) return -FI_EPERM;
    if (is("efa") && !is_set_to("FI_EFA_MR_CACHE_ENABLE", "0") && (monitor_fails() || is_set_to("FI_MR_CACHE_MONITOR", "disabled"))) return -FI_EPERM;
    if (getenv("COVEY_TEST_SHOW_CARD")) dprintf(1, "opened %s\n", info->domain_attr->name);
    struct fi_info *real = as_tcp(info);
    int code = real_fabric.domain(fabric, real, domain, context);
    fi_freeinfo(real);
    if (code) return code;
    REPLACE(domain, (*domain)->ops, our_domain.cq_open = open_queue, our_domain.endpoint = open_endpoint);
    REPLACE(memory, (*domain)->mr, our_memory.regattr = register_memory);
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) {
    struct fi_fabric_attr real = *attr;
    real.prov_name = "tcp;ofi_rxm";
    int code = REALLY(fi_fabric)(&real, fabric, context);
    if (code) return code;
    REPLACE(fabric, (*fabric)->ops, our_fabric.domain = open_domain);
    return 0;
}
