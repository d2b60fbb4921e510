/* Starts MPI, and only then opens a library. If a mode follows, runs the library's main with errors
 * that are "fatal", or that "return". */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    MPI_Init(NULL, NULL);
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) return puts(dlerror()), 1;
    if (argc == 2) return MPI_Finalize();
    if (strcmp(argv[2], "return") == 0) {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    }
    return ((int (*)(int, char **))dlsym(library, "main"))(1, argv);
}
