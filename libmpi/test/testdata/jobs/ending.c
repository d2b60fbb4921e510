/* A job spawns as many ranks again, which end as the argument says: "disconnect", "finalize" while
 * connected, or the same but for the last, which keeps a "session" and then crashes. */
#include <signal.h>

#include "check.h"

/* A rank has one for each process of another job that it has connected to, and a few of its own. */
static int sockets(void) {
    int count = 0;
    for (int fd = 0; fd < 1024; fd++) {
        char path[32], target[8] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        count += readlink(path, target, 7) > 0 && !strcmp(target, "socket:");
    }
    return count;
}

static int child(MPI_Comm parent, const char *how) {
    MPI_Session session;
    int pid = getpid(), stays = !strcmp(how, "session") && rank == size - 1, before = sockets();
    MPI_Send(&pid, 1, MPI_INT, rank, 0, parent);
    if (!strcmp(how, "disconnect")) MPI_Comm_disconnect(&parent);
    if (stays) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    finish();
    if (stays) raise(SIGKILL);
    int connections = sockets() - before;
    if (strcmp(how, "session") && connections > size / 2) FAIL("it has connected to %d of %d parents", connections, size);
    return 0;
}

static int has_finalized(MPI_Comm children, int source) {
    char message[MPI_MAX_ERROR_STRING];
    int length, code = MPI_Recv(NULL, 0, MPI_INT, source, 0, children, MPI_STATUS_IGNORE);
    EQUAL(class_of(code), MPI_ERR_PROC_ABORTED);
    MPI_Error_string(code, message, &length);
    return strstr(message, "it has finalized") != NULL;
}

int main(int argc, char **argv) {
    MPI_Comm other;
    int pid, found, disconnects = !strcmp(argv[1], "disconnect");
    start();
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) return child(other, argv[1]);
    MPI_Comm_spawn(argv[0], argv + 1, size, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
    MPI_Recv(&pid, 1, MPI_INT, rank, 0, other, MPI_STATUS_IGNORE);
    if (disconnects) MPI_Comm_disconnect(&other);
    /* The parents' ends of the connections stay open until the children have counted theirs. */
    for (; !kill(pid, 0); usleep(10000)) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int source = 0; source < size && !disconnects; source++) {
        if (has_finalized(other, source)) continue;
        CHECK(!strcmp(argv[1], "session") && source == size - 1);
        printf("child %d has crashed\n", source);
    }
    return finish();
}
