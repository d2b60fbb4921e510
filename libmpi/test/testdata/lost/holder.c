/* Two ranks spawn a third, which dies holding a window's lock, in the middle of an accumulate, and
 * with a file open. Each survivor's calls fail, and it prints a line. */
#include <sys/mman.h>

#include "file.h"

int main(int argc, char **argv) {
    MPI_Comm other, all;
    MPI_Win win;
    MPI_Offset at;
    MPI_File f;
    long *cell, one = 1, old;
    int page = getpagesize();
    start();
    MPI_Comm_get_parent(&other);
    int child = other != MPI_COMM_NULL;
    if (!child) MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, child, &all);
    MPI_Win_allocate(3 * page, sizeof *cell, MPI_INFO_NULL, all, &cell, &win);
    EQUAL(MPI_File_open(all, argv[0], MPI_MODE_RDONLY, MPI_INFO_NULL, &f), MPI_SUCCESS);
    if (child) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
        MPI_Barrier(all);
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, all, MPI_STATUS_IGNORE);
        /* Only a buffer's ends are checked beforehand. */
        char *origin = mmap(NULL, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(origin + page, page, PROT_NONE);
        MPI_Accumulate(origin, 3 * page, MPI_BYTE, 1, 0, 3 * page, MPI_BYTE, MPI_BOR, win);
        FAIL("the accumulate has read memory that cannot be read");
    }
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Barrier(all);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 2, 0, all);
    FAILS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win), MPI_ERR_PROC_ABORTED);
    FAILS(MPI_Win_lock_all(0, win), MPI_ERR_PROC_ABORTED);
    EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, 1, MPI_MODE_NOCHECK, win), MPI_SUCCESS);
    FAILS(MPI_Fetch_and_op(&one, &old, MPI_LONG, 1, 0, MPI_SUM, win), MPI_ERR_PROC_ABORTED);
    MPI_Win_unlock(1, win);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) FAILS(MPI_File_get_position_shared(f, &at), MPI_ERR_PROC_ABORTED);
    printf("rank %d goes on\n", rank);
    return finish();
}
