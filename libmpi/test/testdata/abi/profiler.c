/* A profiler that takes over the PMPI_ name too, as those do that want to see Fortran's calls. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int PMPI_Init(int *argc, char ***argv) {
    puts("profiled");
    return ((int (*)(int *, char ***))dlsym(RTLD_NEXT, "PMPI_Init"))(argc, argv);
}

int MPI_Init(int *argc, char ***argv) { return PMPI_Init(argc, argv); }
