/* Sessions need no rank but those of their communicators. The arguments are a case and a folder, in
 * which three ranks signal to each other by files. */
#include <fcntl.h>

#include "check.h"

static void announce(const char *name) { close(open(name, O_CREAT | O_WRONLY, 0600)); }

static void await(const char *name) {
    while (access(name, F_OK)) usleep(2000);
}

/* Returns the rank that the launcher has given the process. */
static int launched_as(void) {
    const char *names[] = {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"};
    for (int i = 0; i < 3; i++)
        if (getenv(names[i])) return atoi(getenv(names[i]));
    FAIL("no variable gives the rank");
}

static MPI_Session session;

/* Opens a session, and returns the group of the first ranks of the job. */
static MPI_Group open_session(int ranks) {
    MPI_Group world, first;
    MPI_Info info;
    int n, range[][3] = {{0, ranks - 1, 1}};
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &n);
    MPI_Session_get_pset_info(session, "mpi://WORLD", &info);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    MPI_Info_free(&info);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_size(world, &size);
    MPI_Group_rank(world, &n);
    CHECK(size == 3 && n == rank);
    MPI_Group_range_incl(world, 1, range, &first);
    MPI_Group_free(&world);
    return first;
}

static MPI_Comm connect_ranks(MPI_Group group) {
    MPI_Comm comm;
    int one = 1, sum, members;
    MPI_Comm_create_from_group(group, "local", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_size(comm, &members);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    EQUAL(sum, members);
    return comm;
}

static void close_session(MPI_Comm comm) {
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

/* Rank 0 goes through a whole session before the others start. Then 0 and 1 talk while 2 stays out of MPI. */
static void in_turn(void) {
    if (rank != 0) await("first");
    MPI_Group group = open_session(2);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    announce("first");
    if (rank != 2) close_session(connect_ranks(open_session(2)));
    if (rank == 0) announce("done");
    await("done");
}

/* Ranks 0 and 1 finish before rank 2 has made any call. */
static void pair(void) {
    if (rank == 2) return await("done");
    if (rank == 1) await("opened");
    MPI_Group group = open_session(2);
    announce("opened");
    close_session(connect_ranks(group));
    if (rank == 0) announce("done");
}

/* Rank 1 leaves messages behind, and its end does not disturb a wildcard receive. */
static void quick_exit_of_all(void) {
    static int data[100000];
    MPI_Request request;
    MPI_Comm comm = connect_ranks(open_session(3));
    if (rank == 1) {
        data[99999] = 7;
        MPI_Isend(data, 100000, MPI_INT, 0, 1, comm, &request);
        MPI_Request_free(&request);
    } else if (rank == 0) {
        MPI_Recv(data, 100000, MPI_INT, 1, 1, comm, MPI_STATUS_IGNORE);
        EQUAL(data[99999], 7);
        MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    } else {
        await("left");
        usleep(100000);
        MPI_Send(data, 1, MPI_INT, 0, 0, comm);
    }
    close_session(comm);
    if (rank == 1) announce("left");
    if (rank != 0) _exit(0);
}

/* Rank 0 is in MPI_Init while the others use only a session, and they call it afterwards. */
static void mixed(void) {
    if (rank == 0) start();
    close_session(connect_ranks(open_session(3)));
    if (rank != 0) start();
    MPI_Barrier(MPI_COMM_WORLD);
    finish();
}

/* Only rank 0 has a session, which outlives the world. */
static void outliving(void) {
    start();
    if (rank == 0) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    finish();
    if (rank == 0) MPI_Session_finalize(&session);
}

int main(int argc, char **argv) {
    CHECK(argc == 3 && !chdir(argv[2]));
    rank = launched_as();
    if (!strcmp(argv[1], "in_turn")) in_turn();
    if (!strcmp(argv[1], "_exit")) quick_exit_of_all();
    if (!strcmp(argv[1], "mixed")) mixed();
    if (!strcmp(argv[1], "outliving")) outliving();
    if (!strncmp(argv[1], "pair", 4)) pair();
    if (!strcmp(argv[1], "pair_then_exit")) _exit(0);
    if (!strcmp(argv[1], "pair_then_late") && rank == 2) {
        MPI_Group group = open_session(3);
        MPI_Group_free(&group);
        MPI_Session_finalize(&session);
    }
    if (!strcmp(argv[1], "pair_then_init") && rank != 2) start(), finish();
    if (!strcmp(argv[1], "missing") && rank == 0) connect_ranks(open_session(2));
    return 0;
}
