/* usage: descriptors WORK RANK LEFT [return]
 * One rank is left with only LEFT descriptors for the named work. With "return", each rank prints
 * its error and goes on to MPI_Finalize, which it reaches only if none of them hangs. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LIMIT = 100 };

static void leave(int left) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT});
    while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0) {}
    for (int fd = LIMIT - left; fd < LIMIT; fd++) close(fd);
}

#define WORK(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    MPI_Comm world = MPI_COMM_WORLD, other;
    if (argc == 1) { /* the spawned job */
        MPI_Init(NULL, NULL);
        MPI_Comm_get_parent(&other);
        MPI_Comm_disconnect(&other);
        return MPI_Finalize();
    }
    int rank = atoi(getenv("OMPI_COMM_WORLD_RANK")), starved = rank == atoi(argv[2]), error = 0, x = 0;
    WORK("init") if (starved) leave(atoi(argv[3]));
    MPI_Init(NULL, NULL);
    MPI_Errhandler handler = argc > 4 ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL;
    MPI_Comm_set_errhandler(world, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    if (strcmp(argv[1], "send")) MPI_Barrier(world);
    usleep(20000); /* for the sockets of the first contact to close */
    if (starved && strcmp(argv[1], "init")) leave(atoi(argv[3]));
    if (!starved) usleep(100000);

    char port[MPI_MAX_PORT_NAME] = "";
    WORK("send") error = rank ? MPI_Recv(&x, 1, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE) : MPI_Ssend(&x, 1, MPI_INT, 1, 0, world);
    WORK("window") {
        MPI_Win window;
        void *base;
        error = MPI_Win_allocate(8, 1, MPI_INFO_NULL, world, &base, &window);
        if (!error) MPI_Win_free(&window);
    }
    WORK("file") {
        MPI_File file;
        error = MPI_File_open(world, "file", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
        if (!error) error = MPI_File_close(&file);
    }
    WORK("port") {
        if (rank == 0) error = MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Bcast(port, sizeof port, MPI_CHAR, 0, world);
        if (*port) error = (rank ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
        if (*port && !error) MPI_Comm_disconnect(&other);
    }
    WORK("spawn") {
        error = MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, world, &other, MPI_ERRCODES_IGNORE);
        if (!error) error = MPI_Comm_disconnect(&other);
    }
    if (error) {
        char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(error, text, &x);
        printf("rank %d: %s\n", rank, text);
        fflush(stdout);
    }
    MPI_Finalize();
    return error != 0;
}
