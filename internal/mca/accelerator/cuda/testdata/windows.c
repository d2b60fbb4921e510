/* A window in GPU memory ends up as one in the host's does, after the same accesses. */
#include "check.h"
#include "gpu.h"

enum { N = 20000, BYTES = N * sizeof(int64_t) };
static int64_t ramp[N], memory[N], got[2][N], counters[2][3];

/* Each rank changes the next one's part, from a source and with results that may be on the GPU too. */
static void exercise(MPI_Win win, MPI_Aint base, const int64_t *source, int64_t *result, int64_t *old) {
    int next = (rank + 1) % size;
    MPI_Datatype column, backwards;
    MPI_Type_vector(N / 4, 1, 3, MPI_INT64_T, &column);
    MPI_Type_indexed(4, (int[]){2, 2, 1, 5}, (int[]){30, 20, 10, 0}, MPI_INT64_T, &backwards);
    MPI_Type_commit(&column);
    MPI_Type_commit(&backwards);
    MPI_Win_fence(0, win);
    MPI_Put(source, N, MPI_INT64_T, next, base, N, MPI_INT64_T, win);
    MPI_Win_fence(0, win);
    MPI_Accumulate(source, N / 4, MPI_INT64_T, next, base + 8 * (N / 4), 1, column, MPI_SUM, win);
    MPI_Put(source + 100, 10, MPI_INT64_T, next, base, 1, backwards, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Fetch_and_op(&ramp[7], &old[0], MPI_INT64_T, next, base + 8 * 50, MPI_SUM, win);
    MPI_Compare_and_swap(&ramp[9], &ramp[60], &old[1], MPI_INT64_T, next, base + 8 * 60, win);
    MPI_Fetch_and_op(NULL, &old[2], MPI_INT64_T, next, base + 8 * 60, MPI_NO_OP, win);
    MPI_Win_flush(next, win);
    MPI_Get(result, N, MPI_INT64_T, next, base, N, MPI_INT64_T, win);
    MPI_Win_unlock(next, win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Type_free(&column);
    MPI_Type_free(&backwards);
}

static void compare(void) {
    CHECK(!memcmp(got[0], got[1], BYTES));
    CHECK(!memcmp(counters[0], counters[1], sizeof counters[0]));
    memset(got[1], 0, BYTES);
}

int main(void) {
    MPI_Win win;
    gpu_load("libcuda.so.1");
    start();
    gpu_start(rank);
    uintptr_t part = gpu_alloc(BYTES), source = gpu_alloc(BYTES), result = gpu_alloc(BYTES);
    for (int i = 0; i < N; i++) ramp[i] = i + 1;
    gpu_write(source, ramp, BYTES);

    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    exercise(win, 0, ramp, got[0], counters[0]);
    MPI_Win_free(&win);
    EQUAL(counters[0][0], 51);
    EQUAL(counters[0][2], 10);

    MPI_Win_create((void *)part, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    exercise(win, 0, ramp, got[1], counters[1]);
    compare();
    exercise(win, 0, (int64_t *)source, (int64_t *)result, counters[1]);
    gpu_read(got[1], result, BYTES);
    compare();
    MPI_Win_free(&win);
    gpu_read(got[1], part, BYTES);
    CHECK(!memcmp(got[1], memory, BYTES));

    /* Ranks differ in their kind of memory, and a dynamic window has both. */
    MPI_Win_create(rank % 2 ? memory : (void *)part, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    exercise(win, 0, ramp, got[1], counters[1]);
    compare();
    MPI_Win_free(&win);
    MPI_Aint own[2] = {(MPI_Aint)part, (MPI_Aint)memory}, theirs[2];
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int i = 0; i < 2; i++) MPI_Win_attach(win, (void *)own[i], BYTES);
    MPI_Sendrecv(own, 2, MPI_AINT, (rank + size - 1) % size, 0, theirs, 2, MPI_AINT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++) {
        exercise(win, theirs[i], ramp, got[1], counters[1]);
        compare();
    }
    MPI_Win_free(&win);

    return_errors();
    FAILS(MPI_Win_create((void *)part, (MPI_Aint)1 << 36, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_BUFFER);
    return finish();
}
