/* A job spawns as many ranks again, which finalize while connected and run on until the parents have finalized too.
 * The argument says what the parents do once the children have finalized: "receive" from them, "disconnect", or
 * "finalize". In that case parent 0 has entered MPI_Finalize before, and so it has if the others keep a "session". */
#include <signal.h>

#include "check.h"

static volatile sig_atomic_t signalled;

static void note_signal(int number) { signalled = number; }

static void receive_from_all(MPI_Comm other) {
    FAILS(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    for (int source = 0; source < size; source++) FAILS(MPI_Recv(NULL, 0, MPI_INT, source, 0, other, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
}

int main(int argc, char **argv) {
    MPI_Comm other;
    MPI_Session session;
    int pid = getpid(), found, stays = !strcmp(argv[1], "session"), early = stays || !strcmp(argv[1], "finalize");
    signal(SIGUSR1, note_signal);
    start();
    MPI_Comm_get_parent(&other);
    int is_child = other != MPI_COMM_NULL;
    if (!is_child) MPI_Comm_spawn(argv[0], argv + 1, size, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
    MPI_Sendrecv_replace(&pid, 1, MPI_INT, rank, 0, rank, 0, other, MPI_STATUS_IGNORE);
    if (is_child) {
        if (stays && rank == 0) FAILS(MPI_Recv(NULL, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
        finish();
        kill(pid, SIGUSR1);
        while (!signalled) usleep(1000);
        return 0;
    }
    for (; !signalled && (rank > 0 || !early); usleep(1000)) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (!strcmp(argv[1], "receive")) receive_from_all(other);
    if (!strcmp(argv[1], "disconnect")) MPI_Comm_disconnect(&other);
    if (stays && rank > 0) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    finish();
    if (stays && rank > 0) MPI_Session_finalize(&session);
    kill(pid, SIGUSR1);
    return 0;
}
