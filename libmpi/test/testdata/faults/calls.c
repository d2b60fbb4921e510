/* The rules of each MPIX_ call, in any ABI. It needs four ranks, and loses ranks 3 and 2. */
#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static void expect_group(MPI_Group g, int count, const int *ranks) {
    MPI_Group world, want;
    int likeness;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, ranks, &want);
    MPI_Group_compare(g, want, &likeness);
    EQUAL(likeness, MPI_IDENT);
}

static void revocation_ends_every_kind_of_wait(void) {
    static int big[1 << 20];
    MPI_Comm c;
    MPI_Request r[4];
    int flag, x;
    MPI_Comm_dup(WORLD, &c);
    MPIX_Comm_is_revoked(c, &flag);
    EQUAL(flag, 0);
    MPI_Irecv(&x, 1, MPI_INT, MPI_ANY_SOURCE, 1, c, &r[0]);
    MPI_Isend(big, 1 << 20, MPI_INT, (rank + 1) % size, 2, c, &r[1]);
    MPI_Issend(big, 1, MPI_INT, (rank + 1) % size, 2, c, &r[2]);
    if (rank != 0) MPI_Ibarrier(c, &r[3]);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        EQUAL(MPIX_Comm_revoke(c), MPI_SUCCESS);
        EQUAL(MPI_Ibarrier(c, &r[3]), MPI_SUCCESS);
    }
    FAILS(MPI_Probe(0, 3, c, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    for (int i = 0; i < 4; i++) FAILS(MPI_Wait(&r[i], MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    FAILS(MPI_Send(&x, 1, MPI_INT, 0, 0, c), MPIX_ERR_REVOKED);
    FAILS(MPI_Barrier(c), MPIX_ERR_REVOKED);
    MPIX_Comm_is_revoked(c, &flag);
    EQUAL(flag, 1);
    flag = ~(1 << rank);
    EQUAL(MPIX_Comm_agree(c, &flag), MPI_SUCCESS);
    EQUAL(flag, ~15);
    EQUAL(MPI_Comm_free(&c), MPI_SUCCESS);
}

static void a_wildcard_stays_pending_until_the_loss_is_acknowledged(void) {
    MPI_Request r;
    MPI_Status s;
    MPI_Group g;
    int x = 5, y = 0, n, flag;
    if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&x, 1, MPI_INT, 0, 0, WORLD);
    }
    if (rank != 0) return;
    EQUAL(MPI_Irecv(&y, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &r), MPI_SUCCESS);
    FAILS(MPI_Wait(&r, &s), MPIX_ERR_PROC_FAILED_PENDING);
    FAILS(MPI_Test(&r, &flag, &s), MPIX_ERR_PROC_FAILED_PENDING);
    EQUAL(flag, 0);
    FAILS(MPI_Waitany(1, &r, &n, &s), MPIX_ERR_PROC_FAILED_PENDING);
    FAILS(MPI_Waitall(1, &r, &s), MPI_ERR_IN_STATUS);
    FAILS(s.MPI_ERROR, MPIX_ERR_PROC_FAILED_PENDING);
    FAILS(MPI_Recv(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &s), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_failure_get_acked(WORLD, &g);
    expect_group(g, 0, NULL);
    MPIX_Comm_get_failed(WORLD, &g);
    expect_group(g, 1, (int[]){3});
    MPIX_Comm_ack_failed(WORLD, 0, &n);
    EQUAL(n, 0);
    MPIX_Comm_ack_failed(WORLD, 9, &n);
    EQUAL(n, 1);
    EQUAL(MPI_Test(&r, &flag, &s), MPI_SUCCESS);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    EQUAL(MPI_Wait(&r, &s), MPI_SUCCESS);
    CHECK(y == 5 && s.MPI_SOURCE == 1);
}

static void agreement_reports_a_loss_until_all_have_acknowledged_it(void) {
    MPI_Request r[2];
    MPI_Group g;
    int flags[] = {~(1 << rank), rank != 2};
    FAILS(MPIX_Comm_agree(WORLD, &flags[0]), MPIX_ERR_PROC_FAILED);
    EQUAL(flags[0], ~7);
    MPIX_Comm_failure_ack(WORLD);
    MPIX_Comm_failure_get_acked(WORLD, &g);
    expect_group(g, 1, (int[]){3});
    flags[0] = 4 | rank;
    for (int i = 0; i < 2; i++) MPIX_Comm_iagree(WORLD, &flags[i], &r[i]);
    EQUAL(MPI_Waitall(2, r, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    CHECK(flags[0] == 4 && flags[1] == 0);
}

static void an_intercommunicator_shrinks_to_one(MPI_Comm inter) {
    MPI_Comm shrunk;
    int flag = rank % 2 ? 1 : 2, remote;
    FAILS(MPIX_Comm_agree(inter, &flag), MPIX_ERR_PROC_FAILED);
    EQUAL(flag, rank % 2 ? 2 : 1);
    EQUAL(MPIX_Comm_shrink(inter, &shrunk), MPI_SUCCESS);
    MPI_Comm_remote_size(shrunk, &remote);
    EQUAL(remote, rank % 2 ? 2 : 1);
    EQUAL(MPI_Barrier(shrunk), MPI_SUCCESS);
}

int main(void) {
    MPI_Comm half, inter, shrunk;
    MPI_Request r;
    MPI_Group g;
    int *tolerant, flag;
    start();
    return_errors();
    MPI_Comm_get_attr(WORLD, MPIX_FT, &tolerant, &flag);
    CHECK(flag && *tolerant == 1);
    CHECK(MPI_FT == MPIX_FT && MPI_ERR_PROC_FAILED == MPIX_ERR_PROC_FAILED && MPI_ERR_REVOKED == MPIX_ERR_REVOKED &&
          MPI_ERR_PROC_FAILED_PENDING == MPIX_ERR_PROC_FAILED_PENDING);
    revocation_ends_every_kind_of_wait();
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    MPIX_Comm_agree(WORLD, &flag);
    if (rank == 3) raise(SIGSEGV);

    FAILS(MPI_Recv(NULL, 0, MPI_INT, 3, 0, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    FAILS(MPI_Ssend(NULL, 0, MPI_INT, 3, 0, WORLD), MPIX_ERR_PROC_FAILED);
    FAILS(MPI_Send(NULL, 0, MPI_INT, 3, 0, WORLD), MPIX_ERR_PROC_FAILED);
    if (rank != 1) FAILS(MPI_Barrier(WORLD), MPIX_ERR_PROC_FAILED); /* though nobody revokes, and one never joins it */
    if (rank != 1) EQUAL(MPI_Barrier(half), MPI_SUCCESS);
    a_wildcard_stays_pending_until_the_loss_is_acknowledged();
    agreement_reports_a_loss_until_all_have_acknowledged_it();
    an_intercommunicator_shrinks_to_one(inter);
    MPIX_Comm_agree(WORLD, &flag);
    if (rank == 2) MPI_Abort(MPI_COMM_SELF, 9);

    MPIX_Comm_ishrink(WORLD, &shrunk, &r);
    EQUAL(MPI_Wait(&r, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Comm_group(shrunk, &g);
    expect_group(g, 2, (int[]){0, 1});
    MPIX_Comm_get_failed(WORLD, &g);
    expect_group(g, 2, (int[]){3, 2});
    EQUAL(MPI_Barrier(shrunk), MPI_SUCCESS);
    finish();
    puts("survived");
    return 0;
}
