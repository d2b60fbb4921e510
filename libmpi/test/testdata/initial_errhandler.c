/* The info key mpi_initial_errhandler holds in a spawned job from before MPI_Init until after MPI_Finalize.
 * ranks: 1 */
#include "check.h"

static int child(void) {
    MPI_Comm parent;
    MPI_Errhandler handler;
    char name[32];
    int length = sizeof name, found;
    CHECK(MPI_Barrier(MPI_COMM_WORLD) != MPI_SUCCESS);
    start();
    MPI_Comm_get_parent(&parent);
    MPI_Comm predefined[] = {MPI_COMM_WORLD, MPI_COMM_SELF, parent};
    for (int i = 0; i < 3; i++) {
        MPI_Comm_get_errhandler(predefined[i], &handler);
        CHECK(handler == MPI_ERRORS_RETURN);
    }
    MPI_Info_get_string(MPI_INFO_ENV, "mpi_initial_errhandler", &length, name, &found);
    CHECK(found && !strcmp(name, "mpi_errors_return"));
    MPI_Comm_disconnect(&parent);
    finish();
    return MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc > 1) return child();
    MPI_Comm other;
    MPI_Info info;
    char *args[] = {"child", NULL};
    start();
    return_errors();
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_initial_errhandler", "other");
    FAILS(MPI_Comm_spawn(argv[0], args, 1, info, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE), MPI_ERR_INFO_VALUE);
    MPI_Info_set(info, "mpi_initial_errhandler", "MPI_ERRORS_RETURN");
    EQUAL(MPI_Comm_spawn(argv[0], args, 1, info, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE), MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_Comm_disconnect(&other);
    return finish();
}
