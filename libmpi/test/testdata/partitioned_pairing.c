/* Partitioned ends pair in the order of their creation, and one that is freed unused blocks nothing.
 * ranks: 1 2 */
#include "check.h"

static int out[3] = {10, 11, 12}, in[3];
static MPI_Request sends[3], receives[3];
static MPI_Comm comm;

static void make_send(int i) { MPI_Psend_init(&out[i], 1, 1, MPI_INT, (rank + 1) % size, 7, comm, MPI_INFO_NULL, &sends[i]); }
static void make_receive(int i) { MPI_Precv_init(&in[i], 1, 1, MPI_INT, (rank + 1) % size, 7, comm, MPI_INFO_NULL, &receives[i]); }

static void transfer(int send, int receive) {
    for (int round = 0; round < 2; round++) {
        MPI_Request both[] = {sends[send], receives[receive]};
        in[receive] = 0;
        MPI_Startall(2, both);
        FAILS(MPI_Cancel(&both[0]), MPI_ERR_REQUEST);
        FAILS(MPI_Cancel(&both[1]), MPI_ERR_REQUEST);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Pready(0, both[0]);
        EQUAL(MPI_Waitall(2, both, MPI_STATUSES_IGNORE), MPI_SUCCESS);
        EQUAL(in[receive], out[send]);
    }
    MPI_Request_free(&sends[send]);
    MPI_Request_free(&receives[receive]);
}

int main(void) {
    start();
    return_errors();
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);

    /* Either side or both give up a first end, after the peer has made its own. */
    for (int unused = 1; unused <= 3; unused++) {
        if (unused & 1) make_send(0);
        if (unused & 2) make_receive(0);
        make_send(1);
        make_receive(2);
        MPI_Barrier(comm);
        if (unused & 1) MPI_Request_free(&sends[0]);
        if (unused & 2) MPI_Request_free(&receives[0]);
        transfer(1, 2);
    }

    /* A freed end keeps its place while its partner is merely idle, whatever the order of the starts. */
    for (int i = 0; i < 3; i++) {
        make_send(i);
        make_receive(i);
    }
    MPI_Request_free(&receives[0]);
    MPI_Comm_free(&comm);
    transfer(2, 2);
    transfer(1, 1);
    MPI_Request_free(&sends[0]);
    return finish();
}
