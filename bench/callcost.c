/* Nanoseconds for the calls that programs make most, and for others that should be cheap.
 *
 *     mpiexec -n 2 callcost [ROW_PREFIX ...]
 *
 * A line of output has a row's name, the time of its best round, and the time for a cache line to go
 * from one rank to the other before and after it. bench/callcost compares libraries by these. On one
 * rank the peer is the rank itself, which shows the cost of an ABI's translation or of a tool. */
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 7, FIRST_CALLS = 40, MOST_CALLS = 50000, BUFFER = 1 << 17, LONG_ARRAY = 256 };
static const double round_seconds = 4e-4;

static char **prefixes;
static int rank, size, peer;
static MPI_Comm world;
static _Alignas(4096) char out[BUFFER], in[BUFFER];
static atomic_uint *line;

static bool wanted(const char *name) {
    for (char **prefix = prefixes; *prefix; prefix++)
        if (strncmp(name, *prefix, strlen(*prefix)) == 0) return true;
    return !*prefixes;
}

static double line_ns(void) {
    enum { HOPS = 100, TRIES = 4 };
    static unsigned turn;
    double best = 1;
    for (int try = 0; try < TRIES && size > 1; try++) {
        double start = MPI_Wtime();
        for (int i = 0; i < HOPS; i++, turn++) {
            if ((int)(turn % 2) != rank) continue;
            while (atomic_load_explicit(line, memory_order_acquire) != turn) continue;
            atomic_store_explicit(line, turn + 1, memory_order_release);
        }
        double seconds = MPI_Wtime() - start;
        if (seconds < best) best = seconds;
    }
    return size > 1 ? best * 1e9 / HOPS : 0;
}

static double longest(double seconds) {
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, world);
    return seconds;
}

/* Times the statements, which may use the count of repetitions, i. The first two rounds warm up, and
 * find how many repetitions fill a round. */
#define ROW(name, ...)                                                                  \
    if (wanted(name)) {                                                                 \
        double before = line_ns(), best = 1;                                            \
        for (int round = -2, calls = FIRST_CALLS, i = 0; round < ROUNDS; round++) {     \
            MPI_Barrier(world);                                                         \
            double start = MPI_Wtime();                                                 \
            for (int end = i + calls; i < end; i++) { __VA_ARGS__; }                    \
            double each = longest(MPI_Wtime() - start) / calls;                         \
            if (round >= 0 && each < best) best = each;                                 \
            if (round == -1) calls = 4 + 1 / (each / round_seconds + 1.0 / MOST_CALLS); \
        }                                                                               \
        double after = line_ns();                                                       \
        if (rank == 0) printf("%s %.1f %.0f %.0f\n", name, best * 1e9, before, after);  \
    }

#define USE_TYPE(make, ...) MPI_Datatype type; make; MPI_Type_commit(&type); __VA_ARGS__; MPI_Type_free(&type)

static void sendrecv(int count, MPI_Datatype type) {
    MPI_Status status;
    MPI_Sendrecv(out, count, type, peer, 0, in, count, type, peer, 0, world, &status);
}

static void halo(int bytes) {
    MPI_Request requests[2];
    MPI_Irecv(in, bytes, MPI_BYTE, peer, 1, world, &requests[0]);
    MPI_Isend(out, bytes, MPI_BYTE, peer, 1, world, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void ping_pong(int count, MPI_Datatype type) {
    MPI_Status status;
    if (rank == 0) MPI_Send(out, count, type, peer, 1, world);
    MPI_Recv(in, count, type, peer, 1, world, &status);
    MPI_Get_count(&status, type, &count);
    if (rank == 1) MPI_Send(out, count, type, peer, 1, world);
}

/* The rows of each application have the types and the typical sizes of its calls on 2 ranks. */
static void gromacs(void) {
    ROW("gromacs/sendrecv-4", sendrecv(4, MPI_BYTE));
    ROW("gromacs/sendrecv-156", sendrecv(156, MPI_BYTE));
    ROW("gromacs/sendrecv-526", sendrecv(526, MPI_BYTE));
    ROW("gromacs/sendrecv-2k", sendrecv(1936, MPI_BYTE));
    ROW("gromacs/sendrecv-9k", sendrecv(8981, MPI_BYTE));
    ROW("gromacs/sendrecv-11k", sendrecv(2744, MPI_FLOAT));
    ROW("gromacs/alltoall-17k", MPI_Alltoall(out, 4394, MPI_FLOAT, in, 4394, MPI_FLOAT, world));
    ROW("gromacs/allreduce-1k", MPI_Allreduce(MPI_IN_PLACE, in, 142, MPI_DOUBLE, MPI_SUM, world));
    ROW("gromacs/bcast-4", MPI_Bcast(in, 4, MPI_BYTE, 0, world));
}

static void espresso(void) {
    int n, count = 4, first = 0, sizes[] = {8, 8}, parts[] = {8, 1}, starts[] = {0, 0};
    ROW("espresso/comm_size", MPI_Comm_size(world, &n));
    ROW("espresso/comm_rank", MPI_Comm_rank(world, &n));
    ROW("espresso/alltoall-14k", MPI_Alltoall(out, 910, MPI_C_DOUBLE_COMPLEX, in, 910, MPI_C_DOUBLE_COMPLEX, world));
    ROW("espresso/barrier", MPI_Barrier(world));
    ROW("espresso/allreduce-432", MPI_Allreduce(out, in, 54, MPI_DOUBLE, MPI_SUM, world));
    ROW("espresso/allreduce-32", MPI_Allreduce(out, in, 4, MPI_DOUBLE, MPI_SUM, world));
    ROW("espresso/allreduce-max", MPI_Allreduce(out, in, 1, MPI_INT, MPI_MAX, world));
    ROW("espresso/bcast-64", MPI_Bcast(in, 8, MPI_DOUBLE, 0, world));
    ROW("espresso/bcast-512", MPI_Bcast(in, 32, MPI_C_DOUBLE_COMPLEX, 0, world));
    ROW("espresso/subarray", USE_TYPE(MPI_Type_create_subarray(2, sizes, parts, starts, MPI_ORDER_FORTRAN, MPI_C_DOUBLE_COMPLEX, &type), ));
    USE_TYPE(MPI_Type_create_subarray(2, sizes, parts, starts, MPI_ORDER_FORTRAN, MPI_C_DOUBLE_COMPLEX, &type),
             ROW("espresso/gatherv-alone", MPI_Gatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, &count, &first, type, 0, MPI_COMM_SELF)));
}

static void group_of_world(void) {
    MPI_Group group;
    int translated;
    MPI_Comm_group(world, &group);
    MPI_Group_translate_ranks(group, 1, &peer, group, &translated);
    MPI_Group_free(&group);
}

static void nwchem(void) {
    MPI_Aint lower, extent;
    MPI_Win win;
    void *memory;
    long one = 1, old;
    int n;
    ROW("nwchem/true_extent", MPI_Type_get_true_extent(MPI_DOUBLE, &lower, &extent));
    ROW("nwchem/type_size", MPI_Type_size(MPI_DOUBLE, &n));
    ROW("nwchem/iprobe", MPI_Iprobe(MPI_ANY_SOURCE, 7, world, &n, MPI_STATUS_IGNORE));
    ROW("nwchem/alloc_mem", MPI_Alloc_mem(4096, MPI_INFO_NULL, &memory); MPI_Free_mem(memory));
    ROW("nwchem/group", group_of_world());
    ROW("nwchem/vector", USE_TYPE(MPI_Type_vector(1 + i % 4, 24, 48, MPI_DOUBLE, &type), ));
    MPI_Win_allocate(BUFFER, 1, MPI_INFO_NULL, world, &memory, &win);
    memset(memory, 0, BUFFER);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    ROW("nwchem/flush_all", MPI_Win_flush_all(win));
    ROW("nwchem/flush_local_all", MPI_Win_flush_local_all(win));
    ROW("nwchem/get-168", MPI_Get_accumulate(NULL, 0, MPI_BYTE, in, 168, MPI_BYTE, peer, 0, 168, MPI_BYTE, MPI_NO_OP, win);
        MPI_Win_flush_local(peer, win));
    ROW("nwchem/replace-8", MPI_Accumulate(out, 8, MPI_BYTE, peer, 0, 8, MPI_BYTE, MPI_REPLACE, win); MPI_Win_flush_local_all(win));
    ROW("nwchem/replace-168", MPI_Accumulate(out, 168, MPI_BYTE, peer, 0, 168, MPI_BYTE, MPI_REPLACE, win); MPI_Win_flush_local_all(win));
    ROW("nwchem/sum-168", MPI_Accumulate(out, 21, MPI_DOUBLE, peer, 0, 21, MPI_DOUBLE, MPI_SUM, win); MPI_Win_flush_local_all(win));
    ROW("nwchem/sum-472", MPI_Accumulate(out, 59, MPI_DOUBLE, peer, 0, 59, MPI_DOUBLE, MPI_SUM, win); MPI_Win_flush_local_all(win));
    ROW("nwchem/fetch_and_op", MPI_Fetch_and_op(&one, &old, MPI_LONG, peer, 1024, MPI_SUM, win); MPI_Win_flush(peer, win));
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    ROW("nwchem/win_allocate", MPI_Win_allocate(4096, 1, MPI_INFO_NULL, world, &memory, &win); MPI_Win_free(&win));
}

static void openfoam(void) {
    ROW("openfoam/allreduce-8", MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, world));
    ROW("openfoam/halo-480", halo(480));
    ROW("openfoam/halo-1440", halo(1440));
    ROW("openfoam/send-1", ping_pong(1, MPI_BYTE));
    ROW("openfoam/alltoall-4", MPI_Alltoall(out, 4, MPI_BYTE, in, 4, MPI_BYTE, world));
}

static int counts[2], places[] = {0, 512};

/* Gives rank r a block of doubles, whose length changes in each repetition. */
static int vary(int i) {
    counts[0] = 1 + i % 13;
    counts[1] = 1 + i % 11;
    return counts[rank];
}

/* Gives both directions between two ranks the same length. */
static int *vary_alike(int i) {
    counts[0] = counts[1] = 1 + i % 13;
    return counts;
}

#define AWAIT(start) MPI_Request request; start; MPI_Wait(&request, MPI_STATUS_IGNORE)

static void collectives(void) {
    MPI_Datatype real = MPI_DOUBLE;
    ROW("coll/new-bcast", MPI_Bcast(in, 1 + i % 1000, MPI_BYTE, i % size, world));
    ROW("coll/new-allreduce", MPI_Allreduce(out, in, 1 + i % 200, MPI_INT, MPI_SUM, world));
    ROW("coll/new-reduce", MPI_Reduce(out, in, 1 + i % 200, MPI_INT, MPI_SUM, i % size, world));
    ROW("coll/new-alltoall", MPI_Alltoall(out, 1 + i % 500, MPI_BYTE, in, 1 + i % 500, MPI_BYTE, world));
    ROW("coll/reduce", MPI_Reduce(out, in, 1, real, MPI_SUM, 0, world));
    ROW("coll/maxloc", MPI_Allreduce(out, in, 1, MPI_DOUBLE_INT, MPI_MAXLOC, world));
    ROW("coll/gather", MPI_Gather(out, 1, real, in, 1, real, 0, world));
    ROW("coll/scatter", MPI_Scatter(out, 1, real, in, 1, real, 0, world));
    ROW("coll/allgather-in-place", MPI_Allgather(MPI_IN_PLACE, 0, real, in, 1, real, world));
    ROW("coll/scan", MPI_Scan(out, in, 1, real, MPI_SUM, world));
    ROW("coll/exscan", MPI_Exscan(out, in, 1, real, MPI_SUM, world));
    ROW("coll/reduce_scatter", MPI_Reduce_scatter(out, in, vary_alike(3), real, MPI_SUM, world));
    ROW("coll/reduce_scatter_block", MPI_Reduce_scatter_block(out, in, 4, real, MPI_SUM, world));
    ROW("coll/gatherv", MPI_Gatherv(out, vary(i), real, in, counts, places, real, 0, world));
    ROW("coll/scatterv", MPI_Scatterv(out, counts, places, real, in, vary(i), real, 0, world));
    ROW("coll/allgatherv", MPI_Allgatherv(out, vary(i), real, in, counts, places, real, world));
    ROW("coll/alltoallv", MPI_Alltoallv(out, vary_alike(i), places, real, in, counts, places, real, world));
    ROW("coll/ibarrier", AWAIT(MPI_Ibarrier(world, &request)));
    ROW("coll/ibcast", AWAIT(MPI_Ibcast(in, 1, real, i % size, world, &request)));
    ROW("coll/iallreduce", AWAIT(MPI_Iallreduce(out, in, 1, real, MPI_SUM, world, &request)));
    ROW("coll/ialltoall", AWAIT(MPI_Ialltoall(out, 1, real, in, 1, real, world, &request)));
}

static void communicators(void) {
    MPI_Comm comm;
    void *value;
    int n, other, periodic = 1;
    ROW("comm/dup", MPI_Comm_dup(world, &comm); MPI_Comm_free(&comm));
    ROW("comm/split", MPI_Comm_split(world, 0, -rank, &comm); MPI_Comm_free(&comm));
    ROW("comm/get_attr", MPI_Comm_get_attr(world, MPI_TAG_UB, &value, &n));
    ROW("comm/compare", MPI_Comm_compare(world, world, &n));
    MPI_Cart_create(world, 1, &size, &periodic, 0, &comm);
    ROW("comm/cart_shift", MPI_Cart_shift(comm, 0, 1, &n, &other));
    ROW("comm/cart_rank", MPI_Cart_rank(comm, &peer, &n));
    ROW("comm/cart_coords", MPI_Cart_coords(comm, peer, 1, &n));
    ROW("comm/neighbor_alltoall", MPI_Neighbor_alltoall(out, 4, MPI_DOUBLE, in, 4, MPI_DOUBLE, comm));
    MPI_Comm_free(&comm);
}

static void pack_and_unpack(int count, MPI_Datatype type) {
    int packed = 0, unpacked = 0;
    MPI_Pack(out, count, type, in, BUFFER, &packed, world);
    MPI_Unpack(in, packed, &unpacked, out, count, type, world);
}

static void datatypes(void) {
    MPI_Datatype members[] = {MPI_INT, MPI_DOUBLE, MPI_CHAR};
    MPI_Aint offsets[] = {0, 8, 20}, lower, extent;
    int n, lengths[] = {1, 1, 3, 2}, starts[] = {0, 3, 7, 12};
    ROW("type/get_extent", MPI_Type_get_extent(MPI_DOUBLE, &lower, &extent));
    ROW("type/pack_size", MPI_Pack_size(8, MPI_DOUBLE, world, &n));
    ROW("type/pack", pack_and_unpack(8, MPI_DOUBLE));
    ROW("type/reduce_local", MPI_Reduce_local(out, in, 8, MPI_DOUBLE, MPI_SUM));
    ROW("type/contiguous", USE_TYPE(MPI_Type_contiguous(5, MPI_DOUBLE, &type), ));
    ROW("type/struct", USE_TYPE(MPI_Type_create_struct(3, lengths, offsets, members, &type), ));
    ROW("type/indexed", USE_TYPE(MPI_Type_indexed(4, lengths, starts, MPI_DOUBLE, &type), ));
    ROW("type/new-vector", USE_TYPE(MPI_Type_vector(2 + i, 2, 8, MPI_DOUBLE, &type), ));
    ROW("type/new-vector-sent", USE_TYPE(MPI_Type_vector(4, 2, 2 + i % 2000, MPI_DOUBLE, &type), sendrecv(1, type)));
    USE_TYPE(MPI_Type_vector(16, 2, 8, MPI_DOUBLE, &type), ROW("type/pack-vector", pack_and_unpack(1, type)));
}

/* Completes one receive of a long array, and posts it again. */
static void replace_one(MPI_Request *requests, int tag, bool any) {
    int done = 0, indices[LONG_ARRAY];
    MPI_Send(out, 1, MPI_INT, peer, tag, world);
    if (any) MPI_Waitany(LONG_ARRAY, requests, indices, MPI_STATUS_IGNORE);
    while (!any && done == 0) MPI_Testsome(LONG_ARRAY, requests, &done, indices, MPI_STATUSES_IGNORE);
    for (int j = 0; j < (any ? 1 : done); j++) MPI_Irecv(in + 4 * indices[j], 1, MPI_INT, peer, indices[j], world, &requests[indices[j]]);
    MPI_Barrier(world);
}

static void long_arrays(void) {
    MPI_Request requests[LONG_ARRAY];
    int n, indices[LONG_ARRAY];
    for (int tag = 0; tag < LONG_ARRAY; tag++) MPI_Irecv(in + 4 * tag, 1, MPI_INT, peer, tag, world, &requests[tag]);
    ROW("array/testany-none", MPI_Testany(LONG_ARRAY, requests, indices, &n, MPI_STATUS_IGNORE));
    ROW("array/testany-none-of-4", MPI_Testany(4, requests, indices, &n, MPI_STATUS_IGNORE));
    ROW("array/testall-none", MPI_Testall(LONG_ARRAY, requests, &n, MPI_STATUSES_IGNORE));
    ROW("array/waitany", replace_one(requests, i * 37 % LONG_ARRAY, true));
    ROW("array/testsome", replace_one(requests, i * 37 % LONG_ARRAY, false));
    MPI_Barrier(world);
    for (int tag = 0; tag < LONG_ARRAY; tag++) MPI_Send(out, 1, MPI_INT, peer, tag, world);
    MPI_Waitall(LONG_ARRAY, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Win shared;
    MPI_Aint bytes;
    int unit;
    MPI_Init(&argc, &argv);
    prefixes = argv + 1;
    world = MPI_COMM_WORLD;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    if (size > 2) {
        if (rank == 0) fprintf(stderr, "callcost runs on 1 or 2 ranks, not %d\n", size);
        MPI_Abort(world, 2);
    }
    peer = size - 1 - rank;
    memset(out, 0, BUFFER);
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, world, &line, &shared);
    MPI_Win_shared_query(shared, 0, &bytes, &unit, &line);
    if (rank == 0) *line = 0;
    MPI_Barrier(world);
    gromacs();
    espresso();
    nwchem();
    openfoam();
    collectives();
    communicators();
    datatypes();
    long_arrays();
    MPI_Win_free(&shared);
    return MPI_Finalize();
}
