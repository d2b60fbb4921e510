/* Puts and gets of any length, and atomics, reach a target whose process is stopped, which only the device can do. */
#include <signal.h>

#include "check.h"

enum { N = 150000 };
static _Alignas(int64_t) int memory[2 * N], out[N], in[N];

static void await_stop(int pid) {
    char path[32], state = 0;
    sprintf(path, "/proc/%d/stat", pid);
    for (; state != 'T'; usleep(1000)) {
        FILE *file = fopen(path, "r");
        EQUAL(fscanf(file, "%*d %*s %c", &state), 1);
        fclose(file);
    }
}

static void access_stopped(int pid, MPI_Win win) {
    for (int i = 0; i < N; i++) out[i] = i + 1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Get(in, N, MPI_INT, 1, 0, N, MPI_INT, win); /* the first needs the target's key */
    int64_t step = (1ll << 32) + 1, zero = 0, twice = 2 * step, old[4];
    MPI_Fetch_and_op(&step, &old[0], MPI_INT64_T, 1, 0, MPI_SUM, win); /* and this its permission */
    MPI_Win_flush(1, win);
    kill(pid, SIGSTOP);
    await_stop(pid);
    const int counts[] = {1, 5000, 50000, N};
    for (int i = 0; i < 4; i++) {
        MPI_Put(out, counts[i], MPI_INT, 1, 3, counts[i], MPI_INT, win);
        MPI_Win_flush(1, win);
        MPI_Get(in, counts[i], MPI_INT, 1, 3, counts[i], MPI_INT, win);
        MPI_Win_flush(1, win);
        CHECK(!memcmp(in, out, counts[i] * sizeof *in));
    }
    MPI_Fetch_and_op(&step, &old[1], MPI_INT64_T, 1, 0, MPI_SUM, win);
    MPI_Compare_and_swap(&zero, &twice, &old[2], MPI_INT64_T, 1, 0, win);
    MPI_Fetch_and_op(NULL, &old[3], MPI_INT64_T, 1, 0, MPI_NO_OP, win);
    MPI_Win_flush(1, win);
    CHECK(old[0] == 0 && old[1] == step && old[2] == twice && old[3] == 0);
    kill(pid, SIGCONT);
    MPI_Accumulate(out, N, MPI_INT, 1, 3, N, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock(1, win);
}

int main(void) {
    int pid = getpid();
    MPI_Win win;
    start();
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (rank == 0) access_stopped(pid, win);
    MPI_Win_free(&win);
    for (int i = 0; i < 2 * N && rank == 1; i++) EQUAL(memory[i], i < 3 || i >= N + 3 ? 0 : 2 * (i - 2));
    return finish();
}
