/* killed [init]: prints two lines and is killed. With PLAIN defined, it does not link MPI. */
#include <signal.h>
#include <stdio.h>
#ifndef PLAIN
#include <mpi.h>
#endif

int main(int argc, char **argv) {
    puts("one");
#ifndef PLAIN
    if (argc > 1) MPI_Init(&argc, &argv);
#endif
    puts("two");
    return raise(SIGKILL);
}
