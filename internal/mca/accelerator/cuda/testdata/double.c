/* A test double of libcuda, with two devices. Device memory faults when the host touches it. A copy
 * happens as late as CUDA allows, which is when the caller learns that it has. A wrong context or
 * handle gets the driver's error, and what would corrupt memory on a real GPU aborts. */
#define _GNU_SOURCE
#include <cuda.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEVICES = 2, BLOCKS = 4096, QUERIES = 3 /* that an event takes to complete */ };
#define ARENA ((size_t)1 << 34)

typedef struct copy {
    struct copy *next;
    char *dst, *src, *owned;
    size_t width, rows, dst_pitch, src_pitch;
} copy;
struct CUstream_st {
    unsigned long long context_id;
    copy *first, *last;
    long started, finished;
};
struct CUevent_st {
    unsigned long long context_id;
    CUstream stream;
    long after, queries;
};
struct CUctx_st {
    unsigned long long id;
    int references;
    struct CUstream_st legacy;
};
typedef struct {
    pid_t pid;
    int fd;
    ino_t inode;
    CUdeviceptr base;
    size_t size;
} handle;
typedef struct {
    enum { UNUSED, OWN, POOLED, IMPORTED, PINNED, MANAGED } kind;
    CUdeviceptr base;
    size_t size;
    char *memory; /* where the bytes really are */
    CUcontext context;
    unsigned long long id;
    unsigned synchronous, copies, opened;
    handle name;
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st primaries[DEVICES];
static block blocks[BLOCKS], *blocks_end = blocks;
static CUdeviceptr arena;
static unsigned long long serial;
static _Thread_local CUcontext stack[16];
static _Thread_local int depth;
#define EACH(b) for (block *b = blocks; b < blocks_end; b++) if (b->kind)

/* What tests can ask of the double. */
static struct tally { const char *function; long calls, fail_at; } tallies[64];
static bool own_handles, capturing;
static _Thread_local CUstreamCaptureMode capture_mode;

static struct tally *tally(const char *function) {
    struct tally *t = tallies;
    while (t->function && strcmp(t->function, function)) t++;
    if (!t->function) t->function = strdup(function);
    return t;
}

static void unlock(int *unused) { (void)unused, pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)
#define REQUIRE(condition, error) do if (!(condition)) return CUDA_ERROR_##error; while (0)
#define ENTER LOCKED; REQUIRE(arena, NOT_INITIALIZED); struct tally *t = tally(__func__); REQUIRE(++t->calls != t->fail_at, UNKNOWN)
#define IN_CONTEXT ENTER; CUcontext context = depth ? stack[depth - 1] : NULL; REQUIRE(context, INVALID_CONTEXT)

long double_calls(const char *function) { LOCKED; return tally(function)->calls; }
void double_fail(const char *function, long nth) { LOCKED; tally(function)->fail_at = tally(function)->calls + nth; }
/* This lets ranks that share a process stand in for ranks that do not. */
void double_allow_own_handles(void) { LOCKED; own_handles = true; }

static _Noreturn void misuse(const char *what) {
    fprintf(stderr, "libcuda double: %s\n", what);
    abort();
}

/* This stands for a thread that captures a graph from a blocking stream, in the default mode. */
void double_capture(bool on) { LOCKED; capturing = on; }
#define UNSAFE_IN_CAPTURE if (capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) misuse("a call has ended the capture of a graph")

static block *find(CUdeviceptr address, size_t size) {
    EACH(b) if (address >= b->base && address + size <= b->base + b->size) return b;
    return NULL;
}

static void count_copy(copy *c, int change) {
    EACH(b) if ((size_t)(c->dst - b->memory) < b->size || (size_t)(c->src - b->memory) < b->size) b->copies += change;
}

static void run(CUstream s, long until) {
    for (; s->finished < until; s->finished++) {
        copy *c = s->first;
        for (size_t i = 0; i < c->rows; i++) memcpy(c->dst + i * c->dst_pitch, c->src + i * c->src_pitch, c->width);
        count_copy(c, -1);
        s->first = c->next;
        free(c->owned);
        free(c);
    }
}

static void enqueue(CUstream s, copy c) {
    copy *kept = malloc(sizeof c);
    *kept = c;
    count_copy(kept, 1);
    *(s->first ? &s->last->next : &s->first) = kept;
    s->last = kept;
    s->started++;
}

static char *memory_at(CUdeviceptr address, size_t size) {
    block *b = find(address, size);
    return b ? b->memory + (address - b->base) : NULL;
}

/* For the doubles of network libraries: where a device address's bytes are, or NULL for any other address. */
void *double_reach(const void *address, size_t size) {
    LOCKED;
    if (!arena || (CUdeviceptr)address - arena >= ARENA) return NULL;
    if (!depth) misuse("a library was given device memory by a thread with no context");
    return memory_at((CUdeviceptr)address, size);
}

/* Device addresses are the lowest that are free, so a freed one soon comes back. */
static CUdeviceptr place(size_t size) {
    CUdeviceptr at = arena;
again:
    EACH(b) if (at < b->base + b->size + 1 && b->base < at + size + 1) {
        at = (b->base + b->size + 512) & ~255ull;
        goto again;
    }
    return at;
}

static CUresult add(CUdeviceptr *out, int kind, CUcontext context, size_t size, int fd) {
    block *b = blocks;
    while (b < blocks_end && b->kind) b++;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    REQUIRE(size, INVALID_VALUE);
    REQUIRE(memory != MAP_FAILED && b < blocks + BLOCKS, OUT_OF_MEMORY);
    *out = kind >= PINNED ? (CUdeviceptr)memory : place(size);
    *b = (block){kind, *out, size, memory, context, ++serial, .name = {getpid(), fd, 0, *out, size}};
    if (b == blocks_end) blocks_end++;
    return CUDA_SUCCESS;
}

static void discard(block *b) {
    run(&b->context->legacy, b->context->legacy.started);
    if (b->copies) misuse("memory was freed or unmapped under a copy");
    munmap(b->memory, b->size);
    if (b->kind == OWN) close(b->name.fd);
    b->kind = UNUSED;
}

CUresult cuInit(unsigned flags) {
    LOCKED;
    if (!arena) arena = (CUdeviceptr)mmap(NULL, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) { *text = error ? "the double refused" : "no error"; return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { ENTER; *count = DEVICES; return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { ENTER; REQUIRE((unsigned)ordinal < DEVICES, INVALID_DEVICE); *device = ordinal; return CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER;
    *context = &primaries[device];
    if (!(*context)->id) (*context)->id = ++serial;
    (*context)->references++;
    return CUDA_SUCCESS;
}

static CUresult destroy(CUcontext context) {
    EACH(b) if (b->context == context) discard(b);
    context->id = 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) { ENTER; return destroy(&primaries[device]); }

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    ENTER;
    REQUIRE(primaries[device].references, INVALID_CONTEXT);
    return --primaries[device].references ? CUDA_SUCCESS : destroy(&primaries[device]);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) { ENTER; REQUIRE(*id = context->id, CONTEXT_IS_DESTROYED); return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { ENTER; *context = depth ? stack[depth - 1] : NULL; return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *popped) { IN_CONTEXT; *popped = stack[--depth]; return CUDA_SUCCESS; }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream s, CUstreamCaptureStatus *status) {
    IN_CONTEXT;
    REQUIRE(!capturing || s != CU_STREAM_LEGACY, STREAM_CAPTURE_IMPLICIT);
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    ENTER;
    REQUIRE(context && context->id, INVALID_CONTEXT);
    if (depth == 16) misuse("contexts are pushed and not popped");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t size) {
    IN_CONTEXT;
    int fd = memfd_create("gpu", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && ftruncate(fd, size) == 0, OUT_OF_MEMORY);
    return add(out, OWN, context, size, fd);
}

CUresult cuMemAllocAsync(CUdeviceptr *out, size_t size, CUstream s) { IN_CONTEXT; (void)s; return add(out, POOLED, context, size, -1); }
CUresult cuMemAllocManaged(CUdeviceptr *out, size_t size, unsigned flags) { IN_CONTEXT; (void)flags; return add(out, MANAGED, context, size, -1); }
CUresult cuMemHostAlloc(void **out, size_t size, unsigned flags) { IN_CONTEXT; UNSAFE_IN_CAPTURE; (void)flags; return add((CUdeviceptr *)out, PINNED, context, size, -1); }

CUresult cuMemFree(CUdeviceptr address) {
    IN_CONTEXT;
    block *b = find(address, 1);
    REQUIRE(b && b->base == address && b->kind != IMPORTED && b->kind != PINNED, INVALID_VALUE);
    discard(b);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *asked, void **out, CUdeviceptr address) {
    ENTER;
    block *b = find(address, 1) ?: &(block){0};
    for (unsigned i = 0; i < count; i++) switch (asked[i]) {
        case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)out[i] = b->kind == POOLED ? NULL : b->context; break;
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)out[i] = !b->kind ? 0 : b->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE; break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)out[i] = b->kind == MANAGED; break;
        case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: *(unsigned *)out[i] = b->synchronous; break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)out[i] = b->kind ? b->context - primaries : CU_DEVICE_INVALID; break;
        case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(unsigned long long *)out[i] = b->id; break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)out[i] = b->base; break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)out[i] = b->size; break;
        default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER;
    block *b = find(address, 1);
    REQUIRE(b && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, INVALID_VALUE);
    REQUIRE(b->kind != POOLED, NOT_SUPPORTED);
    b->synchronous = *(const unsigned *)value;
    run(&b->context->legacy, b->context->legacy.started); /* the manual promises to wait for pending copies */
    return CUDA_SUCCESS;
}

/* From pageable memory, this returns once the driver has its own copy of the source. */
CUresult cuMemcpyHtoD(CUdeviceptr dst, const void *src, size_t size) {
    IN_CONTEXT;
    REQUIRE(find(dst, size), INVALID_VALUE);
    char *kept = memcpy(malloc(size), src, size);
    enqueue(&context->legacy, (copy){.dst = memory_at(dst, size), .src = kept, .owned = kept, .width = size, .rows = 1});
    if (find(dst, size)->synchronous) run(&context->legacy, context->legacy.started);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *dst, CUdeviceptr src, size_t size) {
    IN_CONTEXT;
    REQUIRE(find(src, size), INVALID_VALUE);
    run(&context->legacy, context->legacy.started);
    memcpy(dst, memory_at(src, size), size);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *s, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(flags == CU_STREAM_NON_BLOCKING, NOT_SUPPORTED);
    (*s = calloc(1, sizeof **s))->context_id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream s) {
    IN_CONTEXT;
    if (capturing && s == CU_STREAM_LEGACY) misuse("the legacy stream was used during the capture of a graph");
    if (!s || s == CU_STREAM_LEGACY) s = &context->legacy;
    run(s, s->started);
    return CUDA_SUCCESS;
}

/* Pageable memory is refused, since a real driver would quietly make such a copy synchronous. */
static CUresult start(CUcontext context, CUstream s, CUdeviceptr dst, size_t dst_pitch, CUdeviceptr src, size_t src_pitch, size_t width, size_t rows) {
    REQUIRE(s->context_id == context->id, INVALID_HANDLE);
    char *to = memory_at(dst, (rows - 1) * dst_pitch + width), *from = memory_at(src, (rows - 1) * src_pitch + width);
    REQUIRE(to && from, INVALID_VALUE);
    REQUIRE(find(src, 1)->kind != IMPORTED || find(src, 1)->context == context, ILLEGAL_ADDRESS);
    enqueue(s, (copy){NULL, to, from, NULL, width, rows, dst_pitch, src_pitch});
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream s) { IN_CONTEXT; return start(context, s, dst, 0, src, 0, size, 1); }

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream s) {
    IN_CONTEXT;
    CUdeviceptr dst = c->dstMemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)c->dstHost : c->dstDevice;
    CUdeviceptr src = c->srcMemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)c->srcHost : c->srcDevice;
    REQUIRE(c->WidthInBytes <= c->srcPitch && c->srcPitch <= INT_MAX && c->WidthInBytes <= c->dstPitch && c->dstPitch <= INT_MAX, INVALID_VALUE);
    REQUIRE((dst - arena < ARENA) == (c->dstMemoryType == CU_MEMORYTYPE_DEVICE), INVALID_VALUE);
    REQUIRE((src - arena < ARENA) == (c->srcMemoryType == CU_MEMORYTYPE_DEVICE), INVALID_VALUE);
    return start(context, s, dst, c->dstPitch, src, c->srcPitch, c->WidthInBytes, c->Height);
}

CUresult cuEventCreate(CUevent *e, unsigned flags) { IN_CONTEXT; (void)flags; (*e = calloc(1, sizeof **e))->context_id = context->id; return CUDA_SUCCESS; }

CUresult cuEventRecord(CUevent e, CUstream s) {
    IN_CONTEXT;
    REQUIRE(e->context_id == context->id && s->context_id == context->id, INVALID_HANDLE);
    *e = (struct CUevent_st){e->context_id, s, s->started, 0};
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent e) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    REQUIRE(e->context_id == context->id, INVALID_HANDLE);
    if (e->stream && ++e->queries >= QUERIES) run(e->stream, e->after);
    REQUIRE(!e->stream || e->stream->finished >= e->after, NOT_READY);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent e) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    REQUIRE(e->context_id == context->id, INVALID_HANDLE);
    if (e->stream) run(e->stream, e->after);
    return CUDA_SUCCESS;
}

/* Any address in an allocation gives the handle of all of it. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address) {
    IN_CONTEXT;
    block *b = find(address, 1);
    struct stat file;
    REQUIRE(b && b->kind == OWN && fstat(b->name.fd, &file) == 0, INVALID_VALUE);
    REQUIRE(b->context == context, INVALID_CONTEXT);
    b->name.inode = file.st_ino;
    memcpy(memset(out, 0, sizeof *out), &b->name, sizeof b->name);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *out, CUipcMemHandle bytes, unsigned flags) {
    IN_CONTEXT;
    handle h;
    memcpy(&h, &bytes, sizeof h);
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, INVALID_VALUE);
    REQUIRE(h.pid != getpid() || own_handles, INVALID_CONTEXT);
    EACH(b) if (b->kind == IMPORTED && b->context == context && b->name.pid == h.pid) {
        if (b->name.inode == h.inode) return b->opened++, *out = b->base, CUDA_SUCCESS;
        REQUIRE(h.pid == getpid() || h.base >= b->name.base + b->size || b->name.base >= h.base + h.size, ALREADY_MAPPED);
    }
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", h.pid, h.fd);
    REQUIRE(stat(path, &file) == 0 && file.st_ino == h.inode, INVALID_HANDLE);
    int fd = open(path, O_RDWR);
    CUresult status = fd < 0 ? CUDA_ERROR_MAP_FAILED : add(out, IMPORTED, context, h.size, fd);
    close(fd);
    if (!status) find(*out, 1)->name = h, find(*out, 1)->opened = 1;
    return status;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    IN_CONTEXT;
    block *b = find(address, 1);
    if (!b || b->kind != IMPORTED || b->base != address || b->context != context) misuse("cuIpcCloseMemHandle was given no mapping of this context");
    if (--b->opened == 0) discard(b);
    return CUDA_SUCCESS;
}
