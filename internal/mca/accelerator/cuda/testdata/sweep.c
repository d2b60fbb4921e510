/* Latency and bandwidth from GPU to GPU between two ranks, from 0 bytes to 64 MiB. It checks the
 * data at each size. An argument lowers the number of round trips. */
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

int main(int argc, char **argv) {
    start();
    EQUAL(size, 2);
    gpu_load("libcuda.so.1");
    gpu_start(rank);
    char *out = (char *)gpu_alloc(LARGEST), *in = (char *)gpu_alloc(LARGEST);
    unsigned *data = malloc(LARGEST + 256), *got = malloc(LARGEST);
    for (unsigned i = 0; i < LARGEST / 4 + 64; i++) data[i] = i * 2654435761u;
    if (rank == 0) printf("%10s %12s %12s%s\n", "bytes", "latency/us", "MB/s", gpu_is_double() ? "  (on the double: the times mean nothing)" : "");
    for (int n = 0, step = 0; n <= LARGEST; n = n ? 2 * n : 1, step++) {
        int trips = argc > 1 ? atoi(argv[1]) : n <= 1 << 20 ? 1000 : 64;
        gpu_write((uintptr_t)out, data + step + rank, n);
        latency(out, in, n, 1);
        gpu_read(got, (uintptr_t)in, n);
        CHECK(!memcmp(got, data + step + !rank, n));
        double seconds = latency(out, in, n, trips), rate = bandwidth(out, in, n, trips);
        if (rank == 0) printf("%10d %12.2f %12.1f\n", n, seconds * 1e6, rate / 1e6);
    }
    return finish();
}
