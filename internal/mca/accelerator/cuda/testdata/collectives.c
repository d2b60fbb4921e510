/* Each collective leaves in GPU memory just what it leaves in the host's. The driver is there before MPI. */
#include "check.h"
#include "gpu.h"

enum { MOST = 8, OPERATIONS = 25 };
static MPI_Comm world = MPI_COMM_WORLD, ring;
static MPI_Op weighted;

static void weigh(void *in, void *inout, int *count, MPI_Datatype *type) {
    MPI_Aint lower, extent;
    MPI_Type_get_extent(*type, &lower, &extent);
    for (int i = 0; i < *count; i++) ((unsigned *)inout)[i * extent / 4] += 3 * ((unsigned *)in)[i * extent / 4];
}

static void operate(int operation, const void *out, void *in, int n, MPI_Datatype t, MPI_Op op, int in_place) {
    int counts[MOST], at[MOST], bytes[MOST], root = size - 1;
    MPI_Aint lower, extent, far[MOST];
    MPI_Datatype types[MOST];
    MPI_Request r;
    MPI_Type_get_extent(t, &lower, &extent);
    for (int i = 0; i < MOST; i++) counts[i] = n, at[i] = i * n, far[i] = bytes[i] = i * n * extent, types[i] = t;
    const void *all = in_place ? MPI_IN_PLACE : out, *roots = rank == root ? all : out;
    void *own = in_place && rank == root ? MPI_IN_PLACE : in;
    switch (operation) {
    case 0: MPI_Bcast(in, n, t, root, world); break;
    case 1: MPI_Gather(roots, n, t, in, n, t, root, world); break;
    case 2: MPI_Gatherv(roots, n, t, in, counts, at, t, root, world); break;
    case 3: MPI_Scatter(out, n, t, own, n, t, root, world); break;
    case 4: MPI_Scatterv(out, counts, at, t, own, n, t, root, world); break;
    case 5: MPI_Allgather(all, n, t, in, n, t, world); break;
    case 6: MPI_Allgatherv(all, n, t, in, counts, at, t, world); break;
    case 7: MPI_Alltoall(all, n, t, in, n, t, world); break;
    case 8: MPI_Alltoallv(all, counts, at, t, in, counts, at, t, world); break;
    case 9: MPI_Alltoallw(all, counts, bytes, types, in, counts, bytes, types, world); break;
    case 10: MPI_Reduce(roots, in, n, t, op, root, world); break;
    case 11: MPI_Allreduce(all, in, n, t, op, world); break;
    case 12: MPI_Reduce_scatter(all, in, counts, t, op, world); break;
    case 13: MPI_Reduce_scatter_block(all, in, n, t, op, world); break;
    case 14: MPI_Scan(all, in, n, t, op, world); break;
    case 15: MPI_Exscan(all, in, n, t, op, world); break;
    case 16: MPI_Neighbor_allgather(out, n, t, in, n, t, ring); break;
    case 17: MPI_Neighbor_allgatherv(out, n, t, in, counts, at, t, ring); break;
    case 18: MPI_Neighbor_alltoall(out, n, t, in, n, t, ring); break;
    case 19: MPI_Neighbor_alltoallv(out, counts, at, t, in, counts, at, t, ring); break;
    case 20: MPI_Neighbor_alltoallw(out, counts, far, types, in, counts, far, types, ring); break;
    case 21: MPI_Reduce_local(out, in, n, t, op); break;
    case 22: MPI_Iallreduce(all, in, n, t, op, world, &r), MPI_Wait(&r, MPI_STATUS_IGNORE); break;
    /* The background goroutine, which has no context, has time to do this one. */
    case 23: MPI_Ialltoall(all, n, t, in, n, t, world, &r), usleep(6000), MPI_Wait(&r, MPI_STATUS_IGNORE); break;
    case 24: MPI_Allreduce_init(all, in, n, t, op, world, MPI_INFO_NULL, &r), MPI_Start(&r), MPI_Wait(&r, MPI_STATUS_IGNORE), MPI_Request_free(&r);
    }
}

/* With a mixed variant, rank 0 sends from the host's memory while the others send from the GPU's. */
static void compare(int n, MPI_Datatype t, MPI_Op op) {
    size_t words = 2 * n * (size < 2 ? 2 : size), bytes = 4 * words;
    unsigned *out = malloc(bytes), *in = malloc(bytes), *got = malloc(bytes);
    uintptr_t device_out = gpu_alloc(bytes), device_in = gpu_alloc(bytes);
    enum { APART, IN_PLACE, MIXED, VARIANTS };
    for (int operation = 0; operation < OPERATIONS; operation++)
        for (int variant = 0; variant < VARIANTS; variant++) {
            for (size_t i = 0; i < words; i++) out[i] = i * 7 + rank + operation, in[i] = i * 11 + 5 * rank;
            gpu_write(device_out, out, bytes);
            gpu_write(device_in, in, bytes);
            operate(operation, out, in, n, t, op, variant == IN_PLACE);
            operate(operation, variant == MIXED && rank == 0 ? out : (void *)device_out, (void *)device_in, n, t, op, variant == IN_PLACE);
            gpu_read(got, device_in, bytes);
            if (memcmp(got, in, bytes)) FAIL("operation %d, variant %d, count %d differs on the GPU", operation, variant, n);
        }
    MPI_Barrier(world);
    gpu_free(device_out), gpu_free(device_in);
    free(out), free(in), free(got);
}

int main(void) {
    gpu_load("libcuda.so.1");
    gpu_start(0);
    start();
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 8, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(weigh, 0, &weighted);
    MPI_Cart_create(world, 1, &size, &(int){1}, 0, &ring);
    for (int n = 3; n <= 30000; n *= 10000) {
        compare(n, MPI_UNSIGNED, MPI_SUM);
        compare(n, spaced, weighted);
    }
    return finish();
}
