/* Errors on files have the right class and count, and one rank's hangs no other.
 * ranks: 3 */
#include <signal.h>
#include <sys/resource.h>

#include "file.h"

static int heard;
static void forgive(MPI_File *f, int *code, ...) { *code = MPI_SUCCESS; }
static void hear(MPI_File *f, int *code, ...) { heard = class_of(*code); }

int main(int argc, char **argv) {
    MPI_File f = MPI_FILE_NULL, other;
    MPI_Status status;
    MPI_Request request;
    MPI_Errhandler handler;
    int data[100] = {0};
    start();
    FAILS(MPI_File_delete("/no/such/file", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    FAILS(MPI_File_sync(f), MPI_ERR_FILE);
    f = scratch(argv[0], MPI_MODE_RDWR);
    MPI_File_create_errhandler(hear, &handler);
    MPI_File_set_errhandler(f, handler);
    MPI_File_call_errhandler(f, MPI_ERR_QUOTA);
    EQUAL(heard, MPI_ERR_QUOTA);
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);

#define OPEN(name, mode) MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &other)
    FAILS(OPEN(rank == 2 ? "/no/such/file" : path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    FAILS(OPEN(rank == 1 ? NULL : path, MPI_MODE_RDONLY), MPI_ERR_ARG);
    FAILS(OPEN(path, rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_NOT_SAME);
    FAILS(OPEN(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    FAILS(OPEN(path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
    FAILS(OPEN("/", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    OPEN(path, MPI_MODE_RDONLY);
    FAILS(MPI_File_write_all(other, data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
    MPI_File_close(&other);
    OPEN("/dev/full", MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    FAILS(MPI_File_write(other, data, 1, MPI_INT, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    FAILS(MPI_File_read_shared(other, data, 1, MPI_INT, &status), MPI_ERR_ACCESS);
    MPI_File_iwrite_shared(other, data, 1, MPI_INT, &request);
    FAILS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
    MPI_File_close(&other);

    deal(f, MPI_INT, "native");
    FAILS(MPI_File_write_all(f, data, rank == 1 ? -1 : 1, MPI_INT, &status), MPI_ERR_COUNT);
    EQUAL(heard, MPI_ERR_COUNT);
    MPI_Offset position;
    MPI_File_get_position(f, &position);
    EQUAL(position, 0);
    FAILS(MPI_File_write_ordered(f, rank ? data : NULL, 1, MPI_INT, &status), MPI_ERR_BUFFER);
    FAILS(MPI_File_write_at_all(f, rank - 1, data, 1, MPI_INT, &status), MPI_ERR_ARG);
    FAILS(MPI_File_set_view(f, 0, rank ? MPI_INT : MPI_DATATYPE_NULL, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    FAILS(MPI_File_set_view(f, 0, MPI_INT, MPI_INT, rank ? "native" : "none", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    FAILS(MPI_File_set_size(f, rank), MPI_ERR_NOT_SAME);
    FAILS(MPI_File_read_all_end(f, data, &status), MPI_ERR_IO);
    int code = MPI_File_iwrite_all(f, data, rank ? 1 : -1, MPI_INT, &request);
    FAILS(code ? code : MPI_Wait(&request, &status), MPI_ERR_COUNT);

    /* The disk takes just 10 ints. */
    struct rlimit old, limit;
    getrlimit(RLIMIT_FSIZE, &old);
    limit = old, limit.rlim_cur = 40;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    code = MPI_File_write_at_all(f, 0, data, 100, MPI_INT, &status);
    setrlimit(RLIMIT_FSIZE, &old);
    FAILS(code, MPI_ERR_IO);
    EQUAL(count_of(&status, MPI_INT), rank ? 3 : 4);
    data[4] = 7;
    EQUAL(MPI_File_read_at_all(f, 0, data, 100, MPI_INT, &status), MPI_SUCCESS);
    EQUAL(count_of(&status, MPI_INT), rank ? 3 : 4);
    EQUAL(data[4], 7);
    MPI_Datatype backwards;
    MPI_Type_indexed(2, (int[]){1, 1}, (int[]){3, 0}, MPI_INT, &backwards);
    MPI_Type_commit(&backwards);
    FAILS(MPI_File_set_view(f, 0, MPI_INT, backwards, "native", MPI_INFO_NULL), MPI_ERR_IO);
    MPI_File_create_errhandler(forgive, &handler);
    MPI_File_set_errhandler(f, handler);
    EQUAL(MPI_File_seek(f, -1, MPI_SEEK_SET), MPI_SUCCESS);
    MPI_File_close(&f);
    return finish();
}
