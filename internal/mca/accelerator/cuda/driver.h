/* The driver's calls. A context is current per thread, and Go's callers move between threads, so
 * each function here makes its context current and then restores the thread's own. Results come
 * back by value, since a Go variable whose address goes to C is allocated. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* The values of accelerator.Direction. */
enum { COVEY_TO_HOST, COVEY_TO_DEVICE, COVEY_ACROSS, COVEY_DIRECTIONS };

typedef struct {
    CUresult status;
    uintptr_t value;
} covey_result;

typedef struct {
    CUresult status;
    uintptr_t context; /* 0 unless it is device memory */
    unsigned long long context_id, id;
    CUdeviceptr base;
    size_t size;
    int ordinal;
} covey_place;

typedef struct {
    CUresult status;
    CUipcMemHandle handle;
} covey_export;

/* A word that is zero until the process loads another library, and never once it has the driver. */
uintptr_t *covey_cuda_alert(void);
/* Loads and initializes the driver, and returns what is wrong or NULL. */
const char *covey_cuda_check(void);
const char *covey_cuda_error(CUresult status);

/* These bracket calls of the driver on one thread. */
int covey_cuda_enter(uintptr_t context, int *saved);
void covey_cuda_leave(int saved);

covey_place covey_cuda_locate(uintptr_t address);
covey_result covey_cuda_stream(uintptr_t context);
covey_result covey_cuda_event(uintptr_t context);
covey_result covey_cuda_pin(uintptr_t context, size_t size);
CUresult covey_cuda_copy(uintptr_t context, uintptr_t stream, int direction, uintptr_t rows, int64_t width, int64_t count,
                         int64_t pitch, uintptr_t packed);
CUresult covey_cuda_record(uintptr_t context, uintptr_t stream, uintptr_t event);
CUresult covey_cuda_reached(uintptr_t context, uintptr_t event, bool wait);
covey_result covey_cuda_allocate(uintptr_t context, size_t size);
covey_export covey_cuda_export(uintptr_t context, uintptr_t base);
covey_result covey_cuda_map(uintptr_t context, CUipcMemHandle handle);
void covey_cuda_unmap(uintptr_t context, unsigned long long context_id, uintptr_t base);
