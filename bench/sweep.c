/* Times cases at 0 bytes and at sizes that grow by a factor, in one job. The cases are mpibench.c's, and those below.
 *
 *     mpiexec -n RANKS sweep MOST_BYTES FACTOR LINE_FILE CASE ...
 *
 * Rank 0 prints one line per sample: the case, its bytes, microseconds per operation, and the core distance in
 * nanoseconds before and after it, which is 0 on more than 2 ranks. */
#define main one_size
#include "mpibench.c"
#undef main

enum { SWEEP_SAMPLES = 4 };

/* The cases stamp their data, so messages of no bytes need their own. */
static const char *name;

static void empty(long n) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[WINDOW];
    int window = strcmp(name, "stream") ? 1 : WINDOW;
    if (!strcmp(name, "allreduce"))
        for (long i = 0; i < n; i++) MPI_Allreduce(out, in, 0, MPI_DOUBLE, MPI_SUM, world);
    else if (!strcmp(name, "bcast"))
        for (long i = 0; i < n; i++) MPI_Bcast(out, 0, MPI_BYTE, i % 2, world);
    else if (!strcmp(name, "alltoall"))
        for (long i = 0; i < n; i++) MPI_Alltoall(out, 0, MPI_BYTE, in, 0, MPI_BYTE, world);
    else
        for (long i = 0; i < n; i += window == 1 ? 2 : window) {
            for (int w = 0; window > 1 && w < window; w++)
                rank ? MPI_Irecv(in, 0, MPI_BYTE, 0, 0, world, &requests[w]) : MPI_Isend(out, 0, MPI_BYTE, 1, 0, world, &requests[w]);
            if (window > 1) MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
            if (window == 1 && rank == 0) MPI_Send(out, 0, MPI_BYTE, 1, 0, world);
            if (window == 1 || rank == 0) MPI_Recv(in, 0, MPI_BYTE, !rank, 0, world, MPI_STATUS_IGNORE);
            if (rank == 1) MPI_Send(out, 0, MPI_BYTE, 0, 0, world);
        }
}

static char *block(char *buffer, int r) { return buffer + (size_t)r * bytes; }

/* A stencil code's step on a ring: each rank exchanges with the two nearest on either side. */
static void neighbours(long n) {
    static const int away[FACES] = {-2, -1, 1, 2};
    MPI_Request requests[2 * FACES];
    for (long i = 0; i < n; i++) {
        for (int f = 0; f < FACES; f++)
            MPI_Irecv(block(in, f), bytes, MPI_BYTE, (rank + size - away[f]) % size, f, MPI_COMM_WORLD, &requests[f]);
        for (int f = 0; f < FACES; f++) {
            stamp(block(out, f), bytes, i + f);
            MPI_Isend(block(out, f), bytes, MPI_BYTE, (rank + size + away[f]) % size, f, MPI_COMM_WORLD, &requests[FACES + f]);
        }
        MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);
        for (int f = 0; f < FACES; f++) require(stamped(block(in, f), bytes, i + f), name);
    }
}

static void stamp_operands(char *p, long i) { ((double *)p)[0] = ((double *)p)[bytes / 8 - 1] = i + rank; }

static void check_sums(long i) {
    double want = (double)i * size + size * (size - 1) / 2;
    require(((double *)in)[0] == want && ((double *)in)[bytes / 8 - 1] == want, name);
}

/* Roots take turns, as in bcast, so that no rank runs ahead of the others. */
static void reduce(long n) {
    for (long i = 0; i < n; i++) {
        stamp_operands(out, i);
        MPI_Reduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, i % size, MPI_COMM_WORLD);
        if (rank == i % size) check_sums(i);
    }
}

static void reduce_scatter(long n) {
    for (long i = 0; i < n; i++) {
        for (int r = 0; r < size; r++) stamp_operands(block(out, r), i + r);
        MPI_Reduce_scatter_block(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        check_sums(i + rank);
    }
}

static void allgather(long n) {
    for (long i = 0; i < n; i++) {
        stamp(out, bytes, i + rank);
        MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD);
        for (int r = 0; r < size; r++) require(stamped(block(in, r), bytes, i + r), name);
    }
}

static void gather(long n) {
    for (long i = 0; i < n; i++) {
        stamp(out, bytes, i + rank);
        MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, i % size, MPI_COMM_WORLD);
        for (int r = 0; rank == i % size && r < size; r++) require(stamped(block(in, r), bytes, i + r), name);
    }
}

static void scatter(long n) {
    for (long i = 0; i < n; i++) {
        for (int r = 0; rank == i % size && r < size; r++) stamp(block(out, r), bytes, i + r);
        MPI_Scatter(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, i % size, MPI_COMM_WORLD);
        require(stamped(in, bytes, i + rank), name);
    }
}

enum { EACH_RANK = -1 };

static const struct swept {
    const char *name;
    void (*run)(long);
    int least;  /* bytes; 0 for a case that has no size */
    int blocks; /* of that size in a buffer */
    int has_empty;
} swept[] = {
    {"latency", latency, 1, 1, 1},           {"stream", stream, 1, 8, 1},
    {"neighbours", neighbours, 1, FACES, 0}, {"barrier", barrier, 0, 1, 0},
    {"bcast", bcast, 1, 1, 1},               {"reduce", reduce, 8, 1, 0},
    {"allreduce", allreduce, 8, 1, 1},       {"reduce_scatter", reduce_scatter, 8, EACH_RANK, 0},
    {"gather", gather, 1, EACH_RANK, 0},     {"scatter", scatter, 1, EACH_RANK, 0},
    {"allgather", allgather, 1, EACH_RANK, 0}, {"alltoall", alltoall, 1, EACH_RANK, 1},
};

static void sample_size(void (*run)(long), long n) {
    slowest(run, n);
    while (slowest(run, n) < SAMPLE_SECONDS / 4) n *= 2;
    for (int s = 0; s < SWEEP_SAMPLES; s++) {
        double before = core_distance(), us = slowest(run, n) / n * 1e6, after = core_distance();
        if (rank == 0) printf("%s %d %.4f %.0f %.0f\n", name, bytes, us, before, after);
    }
}

/* A stream has 8 long messages in flight, or WINDOW short ones. On many ranks, a block of each stays within the most bytes. */
static void sample_case(const struct swept *c, size_t most, int factor) {
    size_t blocks = c->blocks == EACH_RANK ? size : c->blocks;
    if (size > 2) most /= blocks;
    size_t room = blocks * most + WINDOW * 65536;
    out = memset(aligned_alloc(4096, room), 1, room);
    in = memset(aligned_alloc(4096, room), 1, room);
    name = c->name;
    bytes = 0;
    if (!c->least || (c->has_empty && size == 2)) sample_size(c->least ? empty : c->run, WINDOW);
    for (size_t n = factor > 2 ? 8 : c->least; c->least && n <= most; n *= factor) {
        bytes = n;
        sample_size(c->run, c->run != stream ? 2 : bytes > 65536 ? 8 : WINDOW);
    }
    free(out);
    free(in);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(size >= 2 && argc > 4 && atoi(argv[2]) >= 2, "the arguments");
    if (size == 2) line = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[3], O_RDWR), 0);
    require(line != MAP_FAILED, "LINE_FILE");
    for (int a = 4; a < argc; a++)
        for (size_t c = 0; c < sizeof swept / sizeof *swept; c++)
            if (!strcmp(argv[a], swept[c].name)) sample_case(&swept[c], atoi(argv[1]), atoi(argv[2]));
    return MPI_Finalize();
}
