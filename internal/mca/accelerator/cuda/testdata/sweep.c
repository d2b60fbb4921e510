/* Latency, bandwidth and the time of an allreduce from GPU to GPU between two ranks, from 0 bytes to 64 MiB. It checks
 * the data at each size. An argument sets the number of round trips, which otherwise fill a twentieth of a second. */
#include "check.h"
#include "gpu.h"

enum { LARGEST = 64 << 20, WINDOW = 16 };

static double latency(char *out, char *in, int n, int trips) {
    double start = MPI_Wtime();
    for (int i = 0; i < trips; i++) {
        if (rank == 0) MPI_Send(out, n, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(in, n, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(out, n, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - start) / trips / 2;
}

static double bandwidth(char *out, char *in, int n, int trips) {
    MPI_Request requests[WINDOW];
    int window = trips < WINDOW ? trips : WINDOW, windows = trips / window;
    double start = MPI_Wtime();
    for (int i = 0; i < windows; i++) {
        for (int j = 0; j < window; j++)
            if (rank == 0) MPI_Isend(out, n, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[j]);
            else MPI_Irecv(in, n, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[j]);
        MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return (double)n * window * windows / (MPI_Wtime() - start);
}

static double allreduce(char *out, char *in, int n, int trips) {
    double start = MPI_Wtime();
    for (int i = 0; i < trips; i++) MPI_Allreduce(out, in, n / 4, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
    return (MPI_Wtime() - start) / trips;
}

static double measure(double (*run)(char *, char *, int, int), char *out, char *in, int n, int trips) {
    for (int tried = WINDOW / 4; !trips; tried *= 2) {
        double start = MPI_Wtime();
        run(out, in, n, tried);
        int enough = MPI_Wtime() - start > 0.025;
        MPI_Bcast(&enough, 1, MPI_INT, 0, MPI_COMM_WORLD);
        if (enough) trips = 2 * tried;
    }
    return run(out, in, n, trips);
}

int main(int argc, char **argv) {
    gpu_load("libcuda.so.1");
    start();
    EQUAL(size, 2);
    gpu_start(rank);
    CU(cuCtxPushCurrent, gpu_context); /* other MPIs need a current one */
    char *out = (char *)gpu_alloc(LARGEST), *in = (char *)gpu_alloc(LARGEST);
    unsigned *data = malloc(LARGEST + 256), *got = malloc(LARGEST);
    for (unsigned i = 0; i < LARGEST / 4 + 64; i++) data[i] = i * 2654435761u;
    if (rank == 0) printf("%10s %12s %12s %12s%s\n", "bytes", "latency/us", "MB/s", "allreduce/us", gpu_is_double() ? "  (on the double: the times mean nothing)" : "");
    for (int n = 0, step = 0; n <= LARGEST; n = n ? 2 * n : 1, step++) {
        int trips = argc > 1 ? atoi(argv[1]) : 0;
        gpu_write((uintptr_t)out, data + step + rank, n);
        latency(out, in, n, 1);
        gpu_read(got, (uintptr_t)in, n);
        CHECK(!memcmp(got, data + step + !rank, n));
        double seconds = measure(latency, out, in, n, trips), rate = measure(bandwidth, out, in, n, trips);
        double sum = measure(allreduce, out, in, n, trips);
        gpu_read(got, (uintptr_t)in, n);
        for (int i = 0; i < n / 4; i++) EQUAL(got[i], data[step + i] + data[step + i + 1]);
        if (rank == 0) printf("%10d %12.2f %12.1f %12.2f\n", n, seconds * 1e6, rate / 1e6, sum * 1e6);
    }
    return finish();
}
