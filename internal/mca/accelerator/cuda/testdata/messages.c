/* Point-to-point calls on GPU memory, in a program that loads the driver after it has used MPI. */
#include <mpi-ext.h>
#include <signal.h>

#include "check.h"
#include "gpu.h"

enum { ROOM = 3 << 20 };
static int next, previous, double_driver;
static unsigned char host[ROOM], other[ROOM], want[ROOM];
static char *out, *in;

static unsigned char *pattern(unsigned char *bytes, int length, unsigned seed) {
    for (int i = 0; i < length; i++) bytes[i] = (i + seed * 977) * 2654435761u >> 24;
    return bytes;
}

static void fill(char *device, int length, unsigned seed) { gpu_write((uintptr_t)device, pattern(host, length, seed), length); }

static void holds(const char *device, const unsigned char *bytes, int length) {
    gpu_read(host, (uintptr_t)device, length);
    if (memcmp(host, bytes, length)) FAIL("%d bytes on the GPU are wrong", length);
}

static void pass(const void *from, void *to, int length) {
    MPI_Sendrecv(from, length, MPI_BYTE, next, 0, to, length, MPI_BYTE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void every_protocol(void) {
    static const int lengths[] = {0, 1, 33, 8192, 8193, 65536, 65537, 300001, ROOM - 16};
    for (unsigned i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        int n = lengths[i];
        fill(out + 3, n, rank + n);
        pattern(want, n, previous + n);
        pass(out + 3, in + 5, n);
        holds(in + 5, want, n);
        pass(out + 3, other, n);
        CHECK(!memcmp(other, want, n));
        pass(pattern(other, n, rank + n), in, n);
        holds(in, want, n);
        MPI_Sendrecv_replace(out + 3, n, MPI_BYTE, next, 0, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        holds(out + 3, want, n);
    }
}

static void every_mode(int n) {
    MPI_Request r[2];
    MPI_Message message;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int mode = 0; mode < 4; mode++) {
        fill(out, n, rank + mode);
        if (mode == 0) MPI_Issend(out, n, MPI_BYTE, next, 0, MPI_COMM_WORLD, r);
        if (mode == 1) MPI_Ibsend(out, n, MPI_BYTE, next, 0, MPI_COMM_WORLD, r);
        if (mode == 2) MPI_Send_init(out, n, MPI_BYTE, next, 0, MPI_COMM_WORLD, r), MPI_Start(r);
        if (mode < 3) {
            MPI_Mprobe(previous, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Imrecv(in, n, MPI_BYTE, &message, r + 1);
        } else {
            MPI_Psend_init(out, 2, n / 2, MPI_BYTE, next, 0, MPI_COMM_WORLD, MPI_INFO_NULL, r);
            MPI_Precv_init(in, 2, n / 2, MPI_BYTE, previous, 0, MPI_COMM_WORLD, MPI_INFO_NULL, r + 1);
            MPI_Startall(2, r);
            MPI_Pready_range(0, 1, r[0]);
        }
        MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
        holds(in, pattern(want, n, previous + mode), n);
        for (int i = 0; i < 2; i++)
            if (r[i] != MPI_REQUEST_NULL) MPI_Request_free(r + i);
    }
    void *attached;
    MPI_Buffer_detach(&attached, &n);
}

/* Each rank receives columns, and packs and unpacks them, on the GPU and on the host. */
static void derived_types(int rows) {
    MPI_Datatype columns;
    MPI_Type_vector(rows, 3, 5, MPI_INT, &columns);
    MPI_Type_commit(&columns);
    int n = rows * 20, position = 0;
    fill(out, n, rank);
    fill(in, n, 99);
    MPI_Sendrecv(out + 4, 1, columns, next, 0, in, 1, columns, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(pattern(other, n, rank) + 4, 1, columns, next, 0, pattern(want, n, 99), 1, columns, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    holds(in, want, n);

    MPI_Pack(in, 1, columns, out, n, &position, MPI_COMM_WORLD);
    position = 0;
    MPI_Pack(want, 1, columns, other, n, &position, MPI_COMM_WORLD);
    holds(out, other, position);
    fill(in, n, 99);
    position = 0;
    MPI_Unpack(out, n, &position, in, 1, columns, MPI_COMM_WORLD);
    holds(in, want, n);

    MPI_Aint packed = 0, unpacked = 0;
    MPI_Pack_external("external32", in, 1, columns, out, n, &packed);
    fill(in, n, 99);
    MPI_Unpack_external("external32", out, n, &unpacked, in, 1, columns);
    holds(in, want, n);
    MPI_Type_free(&columns);
}

/* The driver tends to give each new allocation the address of the one just freed. */
static void freed_memory(int mapped) {
    enum { N = 100000, ROUNDS = 4 };
    long maps = double_driver ? gpu_calls("cuIpcOpenMemHandle_v2") : 0, unmaps = double_driver ? gpu_calls("cuIpcCloseMemHandle") : 0;
    for (int round = 0; round < ROUNDS; round++) {
        char *fresh = (char *)gpu_alloc(2 * N);
        for (int half = 0; half < 2; half++) {
            fill(fresh + half * N, N, rank + round + 7 * half);
            pass(fresh + half * N, in, N);
            holds(in, pattern(want, N, previous + round + 7 * half), N);
        }
        gpu_free((uintptr_t)fresh);
    }
    if (!double_driver) return;
    EQUAL(gpu_calls("cuIpcOpenMemHandle_v2") - maps, mapped ? ROUNDS : 0);
    EQUAL(gpu_calls("cuIpcCloseMemHandle") - unmaps, mapped ? ROUNDS - 1 : 0);
}

static void other_kinds_of_memory(void) {
    enum { N = 200000 };
    CUdeviceptr kinds[3];
    GPU(cuMemAllocManaged, &kinds[0], 2 * N, CU_MEM_ATTACH_GLOBAL);
    GPU(cuMemHostAlloc, (void **)&kinds[1], 2 * N, 0);
    GPU(cuMemAllocAsync, &kinds[2], 2 * N, NULL);
    GPU(cuStreamSynchronize, NULL);
    pattern((unsigned char *)kinds[0], N, rank);
    pattern((unsigned char *)kinds[1], N, rank + 1);
    fill((char *)kinds[2], N, rank + 2);
    for (int i = 0; i < 3; i++) {
        pass((char *)kinds[i], (char *)kinds[i] + N, N);
        pattern(want, N, previous + i);
        if (i < 2) CHECK(!memcmp((char *)kinds[i] + N, want, N));
        else holds((char *)kinds[i] + N, want, N);
    }
}

/* A long message goes to the network library as it is, or else in pieces: the send has copied only its first when it starts. */
static void over_a_library(int in_place) {
    MPI_Request send;
    fill(out, ROOM, rank);
    long copies = gpu_calls("cuMemcpyAsync");
    MPI_Isend(out, ROOM, MPI_BYTE, next, 0, MPI_COMM_WORLD, &send);
    long at_start = gpu_calls("cuMemcpyAsync") - copies;
    MPI_Recv(in, ROOM, MPI_BYTE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    holds(in, pattern(want, ROOM, previous), ROOM);
    if (in_place) CHECK(gpu_calls("cuMemcpyAsync") - copies <= 2); /* a short head or last piece */
    else CHECK(at_start <= 1);
}

/* The double aborts at a call that would end the capture. It comes first, so that the library has yet to pin memory. */
static void during_graph_capture(void) {
    enum { N = 1 << 20 };
    CUdeviceptr pooled;
    GPU(cuMemAllocAsync, &pooled, N, NULL);
    fill((char *)pooled, N, rank);
    GPU(cuStreamSynchronize, NULL);
    GPU_SYMBOL(double_capture)(1);
    pass((char *)pooled, in, N);
    GPU_SYMBOL(double_capture)(0);
    holds(in, pattern(want, N, previous), N);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CU(cuThreadExchangeStreamCaptureMode, &mode);
    EQUAL(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void mistakes(void) {
    return_errors();
    FAILS(MPI_Send(out, 1 << 30, MPI_DOUBLE, next, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Send((void *)0x10000, 1, MPI_BYTE, next, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    fill(out, 200000, rank);
    fill(in, 200000, 99);
    FAILS(MPI_Sendrecv(out, 200000, MPI_BYTE, next, 0, in, 100000, MPI_BYTE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    /* Some networks deliver no part of a message that is too long. */
    holds(in + 100000, pattern(want, 200000, 99) + 100000, 100000);
}

static void on_fault(int number) { FAIL("signal %d", number); }

/* Its argument says how long messages are expected to move: "staged", "mapped", "mapped by odd ranks", "in place",
 * "pipelined", or any way. */
int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    int in_place = !strcmp(way, "in place"), pipelined = !strcmp(way, "pipelined");
    if (in_place || pipelined) gpu_load("libcuda.so.1"); /* or else libfabric is not asked to take GPU memory on a host with no GPU */
    start();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    EQUAL(MPIX_CUDA_AWARE_SUPPORT, 1);
    EQUAL(MPIX_Query_cuda_support(), 1);
    pass(host, other, 8);
    CHECK(gpu_library || !dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    gpu_load("libcuda.so.1");
    pass(host, other, 8);
    gpu_start(rank);
    double_driver = gpu_is_double();
    out = (char *)gpu_alloc(ROOM), in = (char *)gpu_alloc(ROOM);
    if (double_driver) during_graph_capture();
    if (in_place || pipelined) over_a_library(in_place);

    /* Libraries such as PETSc take this signal, so a fault is no way to recognize GPU memory. */
    struct sigaction before, ours = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK};
    sigaction(SIGSEGV, &ours, &before);
    every_protocol();
    sigaction(SIGSEGV, &before, NULL);
    every_mode(100);
    every_mode(400000);
    derived_types(10);
    derived_types(100000);
    freed_memory(!strcmp(way, "mapped") || (!strcmp(way, "mapped by odd ranks") && rank % 2));
    if (double_driver && !strcmp(way, "staged")) EQUAL(gpu_calls("cuIpcOpenMemHandle_v2"), 1);
    other_kinds_of_memory();
    mistakes();

    /* A reset takes the library's streams, pinned memory and mappings with it. */
    MPI_Barrier(MPI_COMM_WORLD);
    CU(cuDevicePrimaryCtxReset, gpu_device);
    gpu_start(rank);
    out = (char *)gpu_alloc(ROOM), in = (char *)gpu_alloc(ROOM);
    every_protocol();
    CUcontext current;
    CU(cuCtxGetCurrent, &current);
    EQUAL(current, NULL);
    return finish();
}
