/* How the tests use a GPU. Like the CUDA runtime, they load the driver when they first need it.
 * They leave no context current, so whatever they call must bring its own. */
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void *gpu_library;
static CUcontext gpu_context;
static CUdevice gpu_device;

#define GPU_QUOTE(name) #name
#define GPU_SYMBOL(name) ((__typeof__(name) *)dlsym(gpu_library, GPU_QUOTE(name)))
#define CU(name, ...)                                                                 \
    do {                                                                              \
        CUresult status_ = GPU_SYMBOL(name)(__VA_ARGS__);                             \
        if (status_) fprintf(stderr, "%s: CUDA error %d\n", #name, status_), exit(1); \
    } while (0)
#define GPU(...)                           \
    do {                                   \
        CUcontext left_;                   \
        CU(cuCtxPushCurrent, gpu_context); \
        CU(__VA_ARGS__);                   \
        CU(cuCtxPopCurrent, &left_);       \
    } while (0)

static inline void gpu_load(const char *library) {
    if (!(gpu_library = dlopen(library, RTLD_NOW))) fprintf(stderr, "%s\n", dlerror()), exit(1);
}

/* Ranks take the devices in turn. */
static inline void gpu_start(int rank) {
    int count;
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &count);
    CU(cuDeviceGet, &gpu_device, rank % count);
    CU(cuDevicePrimaryCtxRetain, &gpu_context, gpu_device);
}

static inline uintptr_t gpu_alloc(size_t size) {
    CUdeviceptr address;
    GPU(cuMemAlloc, &address, size);
    return address;
}

static inline void gpu_free(uintptr_t address) { GPU(cuMemFree, address); }
static inline void gpu_write(uintptr_t dst, const void *src, size_t size) { if (size) GPU(cuMemcpyHtoD, dst, src, size); }
static inline void gpu_read(void *dst, uintptr_t src, size_t size) { if (size) GPU(cuMemcpyDtoH, dst, src, size); }

/* Only the double has these. */
long double_calls(const char *function);
void double_fail(const char *function, long nth);
void double_allow_own_handles(void);
void double_capture(_Bool on);

static inline int gpu_is_double(void) { return GPU_SYMBOL(double_calls) != NULL; }
static inline long gpu_calls(const char *function) { return GPU_SYMBOL(double_calls)(function); }
static inline void gpu_fail(const char *function, long nth) { GPU_SYMBOL(double_fail)(function, nth); }
static inline void gpu_allow_own_handles(void) { GPU_SYMBOL(double_allow_own_handles)(); }
