//go:build cuda && cgo

#define _GNU_SOURCE
#include "driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define LIBRARY "libcuda.so.1"

/* cuda.h turns most of these names into those of their current versions, such as _v2. */
#define FUNCTIONS(F)                                                                                              \
    F(cuInit) F(cuGetErrorString) F(cuPointerGetAttributes) F(cuPointerSetAttribute) F(cuDeviceGet)               \
    F(cuDevicePrimaryCtxRetain) F(cuDevicePrimaryCtxRelease) F(cuCtxPushCurrent) F(cuCtxPopCurrent)               \
    F(cuStreamCreate) F(cuStreamSynchronize) F(cuEventCreate) F(cuEventRecord) F(cuEventQuery)                    \
    F(cuEventSynchronize) F(cuMemHostAlloc) F(cuMemcpyAsync) F(cuMemcpy2DAsync) F(cuIpcGetMemHandle)              \
    F(cuIpcOpenMemHandle) F(cuIpcCloseMemHandle) F(cuThreadExchangeStreamCaptureMode) F(cuStreamIsCapturing)    \
    F(cuMemAlloc)
#define QUOTE(name) #name
#define DECLARE(name) __typeof__(name) *name;
#define BIND(name) \
    if (!(cu.name = dlsym(library, QUOTE(name)))) complete = false;

static struct {
    FUNCTIONS(DECLARE)
    CUresult (*context_id)(CUcontext, unsigned long long *); /* NULL before CUDA 12 */
} cu;

static pthread_mutex_t binding = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool bound;
static uintptr_t raised = 1;
static uintptr_t *_Atomic alert = &raised;

uintptr_t *covey_cuda_alert(void) { return bound ? &raised : alert; }

static bool bind_library(void *library) {
    bool complete = true;
    pthread_mutex_lock(&binding);
    if (!bound) {
        FUNCTIONS(BIND)
        cu.context_id = dlsym(library, "cuCtxGetId");
        bound = complete;
    }
    pthread_mutex_unlock(&binding);
    return complete;
}

static int note_name(struct dl_phdr_info *object, size_t size, void *name) {
    (void)size;
    snprintf(name, PATH_MAX, "%s", object->dlpi_name);
    return 0;
}

/* The loader chains each new library to the last, so the last one's link is the alert. That
 * library is held for good, because any thread may be reading the link. */
static bool find_library(void) {
    if (bound || !*(volatile uintptr_t *)alert) return bound;
    char name[PATH_MAX];
    struct link_map *last;
    dl_iterate_phdr(note_name, name);
    void *held = dlopen(name, RTLD_LAZY | RTLD_NOLOAD), *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (library && bind_library(library)) return true;
    if (held && dlinfo(held, RTLD_DI_LINKMAP, &last) == 0) alert = (uintptr_t *)&last->l_next;
    dlerror();
    return false;
}

const char *covey_cuda_error(CUresult status) {
    const char *text = NULL;
    return cu.cuGetErrorString(status, &text) == CUDA_SUCCESS && text ? text : "unknown error";
}

const char *covey_cuda_check(void) {
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library) return LIBRARY " cannot be loaded";
    if (!bind_library(library)) return LIBRARY " is older than CUDA 11";
    CUresult status = cu.cuInit(0);
    return status ? covey_cuda_error(status) : NULL;
}

/* While any thread captures a graph, the driver by default fails calls such as cuMemHostAlloc and cuEventQuery on every
 * thread, and ends the capture. Ours concern only streams that are never captured, which the relaxed mode is for. */
int covey_cuda_enter(uintptr_t context, int *saved) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult status = cu.cuCtxPushCurrent((CUcontext)context);
    if (!status) cu.cuThreadExchangeStreamCaptureMode(&mode);
    *saved = mode;
    return status;
}

void covey_cuda_leave(int saved) {
    cu.cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){saved});
    cu.cuCtxPopCurrent(&(CUcontext){NULL});
}

/* The status of a call that is made in a context. */
#define IN(context, call)                                                   \
    ({                                                                      \
        int saved;                                                          \
        CUresult outcome = covey_cuda_enter((uintptr_t)(context), &saved);  \
        if (!outcome) outcome = (call), covey_cuda_leave(saved);            \
        outcome;                                                            \
    })

/* A context that is destroyed and made again may have its old address, but has a new id. */
static CUresult identify(uintptr_t context, unsigned long long *id) {
    *id = context;
    return cu.context_id ? cu.context_id((CUcontext)context, id) : CUDA_SUCCESS;
}

/* Memory from a pool or from cuMemMap has no context, so the device's primary one serves. One
 * reference to it is kept. */
static CUresult primary_context(int ordinal, CUcontext *context) {
    static atomic_bool kept[256];
    CUdevice device;
    CUresult status = cu.cuDeviceGet(&device, ordinal) ?: cu.cuDevicePrimaryCtxRetain(context, device);
    if (!status && (unsigned)ordinal < sizeof kept && atomic_exchange(&kept[ordinal], true)) cu.cuDevicePrimaryCtxRelease(device);
    return status;
}

/* cudaMemset and cudaMemcpy may return before their data is in place, where neither our streams nor
 * another process would wait for it. Setting the attribute waits for those so far, but for no kernel,
 * and makes later ones wait. Memory that refuses it comes here every time, and waits for the whole stream,
 * unless the capture of a graph has put that stream out of use. */
static CUresult settle(uintptr_t address) {
    unsigned on = 1;
    if (cu.cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address) == CUDA_SUCCESS) return CUDA_SUCCESS;
    if (cu.cuStreamIsCapturing(CU_STREAM_LEGACY, &(CUstreamCaptureStatus){0}) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return CUDA_SUCCESS;
    return cu.cuStreamSynchronize(CU_STREAM_LEGACY);
}

covey_place covey_cuda_locate(uintptr_t address) {
    covey_place place = {0};
    if (!find_library()) return place;
    unsigned type = 0, managed = 0, settled = 0;
    CUcontext context = NULL;
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_CONTEXT,     CU_POINTER_ATTRIBUTE_BUFFER_ID,  CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    };
    void *answers[] = {&type, &managed, &place.ordinal, &context, &place.id, &place.base, &place.size};
    /* It fails until the program initializes the driver. Managed memory comes to the host when touched. */
    if (cu.cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers, address) || type != CU_MEMORYTYPE_DEVICE || managed)
        return place;
    if (!context) place.status = primary_context(place.ordinal, &context);
    place.context = (uintptr_t)context;
    if (!place.status) place.status = identify(place.context, &place.context_id);
    cu.cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_SYNC_MEMOPS}, &(void *){&settled}, address);
    if (!place.status && !settled) place.status = IN(context, settle(address));
    return place;
}

/* The stream does not wait for the program's kernels, so that messages overlap them. */
covey_result covey_cuda_stream(uintptr_t context) {
    CUstream stream = NULL;
    CUresult status = IN(context, cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return (covey_result){status, (uintptr_t)stream};
}

covey_result covey_cuda_event(uintptr_t context) {
    CUevent event = NULL;
    CUresult status = IN(context, cu.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return (covey_result){status, (uintptr_t)event};
}

covey_result covey_cuda_pin(uintptr_t context, size_t size) {
    void *memory = NULL;
    CUresult status = IN(context, cu.cuMemHostAlloc(&memory, size, CU_MEMHOSTALLOC_PORTABLE));
    return (covey_result){status, (uintptr_t)memory};
}

static CUresult copy_pitched(CUstream stream, bool to_host, uintptr_t rows, size_t width, size_t count, size_t pitch, uintptr_t packed) {
    CUDA_MEMCPY2D out = {
        .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = rows, .srcPitch = pitch,
        .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = (void *)packed, .dstPitch = width, .WidthInBytes = width, .Height = count,
    }, in = {
        .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = (void *)packed, .srcPitch = width,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = rows, .dstPitch = pitch, .WidthInBytes = width, .Height = count,
    };
    return cu.cuMemcpy2DAsync(to_host ? &out : &in, stream);
}

/* One call takes rows that ascend without overlap, up to CU_DEVICE_ATTRIBUTE_MAX_PITCH apart, which
 * is INT_MAX on every GPU. It may refuse others, which then go one at a time. */
static CUresult copy_rows(CUstream stream, int direction, uintptr_t rows, int64_t width, int64_t count, int64_t pitch, uintptr_t packed) {
    bool to_host = direction == COVEY_TO_HOST;
    CUresult status = CUDA_SUCCESS;
    if (count > 1 && direction != COVEY_ACROSS && width <= pitch && pitch <= INT_MAX) {
        status = copy_pitched(stream, to_host, rows, width, count, pitch, packed);
        if (status != CUDA_ERROR_INVALID_VALUE) return status;
        status = CUDA_SUCCESS;
    }
    for (; count > 0 && !status; count--, rows += pitch, packed += width)
        status = cu.cuMemcpyAsync(to_host ? packed : rows, to_host ? rows : packed, width, stream);
    return status;
}

CUresult covey_cuda_copy(uintptr_t context, uintptr_t stream, int direction, uintptr_t rows, int64_t width, int64_t count,
                         int64_t pitch, uintptr_t packed) {
    return IN(context, copy_rows((CUstream)stream, direction, rows, width, count, pitch, packed));
}

CUresult covey_cuda_record(uintptr_t context, uintptr_t stream, uintptr_t event) {
    return IN(context, cu.cuEventRecord((CUevent)event, (CUstream)stream));
}

CUresult covey_cuda_reached(uintptr_t context, uintptr_t event, bool wait) {
    return IN(context, (wait ? cu.cuEventSynchronize : cu.cuEventQuery)((CUevent)event));
}

covey_result covey_cuda_allocate(uintptr_t context, size_t size) {
    CUdeviceptr base = 0;
    CUresult status = IN(context, cu.cuMemAlloc(&base, size));
    return (covey_result){status, base};
}

covey_export covey_cuda_export(uintptr_t context, uintptr_t base) {
    covey_export result = {0};
    result.status = IN(context, cu.cuIpcGetMemHandle(&result.handle, base));
    return result;
}

covey_result covey_cuda_map(uintptr_t context, CUipcMemHandle handle) {
    CUdeviceptr base = 0;
    CUresult status = IN(context, cu.cuIpcOpenMemHandle(&base, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    return (covey_result){status, base};
}

/* If the program has reset the device, the mapping went with the context. */
void covey_cuda_unmap(uintptr_t context, unsigned long long context_id, uintptr_t base) {
    unsigned long long now;
    if (!identify(context, &now) && now == context_id) (void)IN(context, cu.cuIpcCloseMemHandle(base));
}
