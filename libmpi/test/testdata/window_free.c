/* A window that one rank cannot free yet stays whole on all.
 * ranks: 1 3
 * mca: osc=pt2pt */
#include "check.h"

static MPI_Win win;
static int deletions;

static int count_deletion(MPI_Win w, int key, void *value, void *state) { return deletions++, MPI_SUCCESS; }

static void refused(void) {
    FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK(win != MPI_WIN_NULL);
}

int main(void) {
    int *cell, key, five = 5, old;
    MPI_Group nobody = MPI_GROUP_EMPTY;
    start();
    int last = rank == size - 1;
    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
    if (last) MPI_Win_set_attr(win, key, NULL);

    EQUAL(MPI_Win_fence(0, win), MPI_SUCCESS);
    if (last) MPI_Put(&five, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    refused();
    EQUAL(MPI_Win_fence(0, win), MPI_SUCCESS);
    if (last) MPI_Fetch_and_op(&five, &old, MPI_INT, 0, 0, MPI_SUM, win);
    refused();
    EQUAL(MPI_Win_fence(0, win), MPI_SUCCESS);
    if (rank == 0) EQUAL(*cell, 10);

    if (last) MPI_Win_lock_all(0, win);
    refused();
    if (last) MPI_Win_unlock_all(win);
    if (last) MPI_Win_start(nobody, 0, win);
    refused();
    if (last) MPI_Win_complete(win);
    if (last) MPI_Win_post(nobody, 0, win);
    refused();
    if (last) MPI_Win_wait(win);
    EQUAL(deletions, 0);

    /* A fence that no access follows needs no other. */
    EQUAL(MPI_Win_fence(0, win), MPI_SUCCESS);
    MPI_Put(&five, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win);
    EQUAL(MPI_Win_free(&win), MPI_SUCCESS);
    EQUAL(deletions, last);
    MPI_Win_free_keyval(&key);
    return finish();
}
