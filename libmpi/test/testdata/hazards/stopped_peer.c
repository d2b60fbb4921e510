/* Rank 1 is stopped, as at a breakpoint, before rank 0 first sends to it. A nonblocking send must
 * return, and a thread in a blocking one must hold up no other. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static int await_stopped_peer(const char *path) {
    for (;; usleep(1000)) {
        char stat[64], state = 0;
        int pid = 0;
        FILE *file = fopen(path, "r");
        if (!file) continue;
        int found = fscanf(file, "%d", &pid);
        fclose(file);
        snprintf(stat, sizeof stat, "/proc/%d/stat", pid);
        if (found != 1 || !(file = fopen(stat, "r"))) continue;
        found = fscanf(file, "%*d %*s %c", &state);
        fclose(file);
        if (found == 1 && state == 'T') return pid;
    }
}

static void *send_second(void *unused) {
    MPI_Send(&(int){2}, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv) {
    int rank, provided, one = 1, value = 0, wrong = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        FILE *file = fopen(argv[1], "w");
        fprintf(file, "%d\n", getpid());
        fclose(file);
        raise(SIGSTOP);
        for (int tag = 1; tag <= 2; tag++) {
            MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            wrong |= value != tag;
        }
    } else {
        int pid = await_stopped_peer(argv[1]);
        MPI_Request request;
        pthread_t thread;
        alarm(30);
        MPI_Isend(&one, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
        pthread_create(&thread, NULL, send_second, NULL);
        for (int i = 0; i < 100; i++, usleep(1000))
            MPI_Sendrecv(&one, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        kill(pid, SIGCONT);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        pthread_join(thread, NULL);
    }
    MPI_Finalize();
    return wrong;
}
