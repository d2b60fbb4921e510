/* consistency MOUNTS: MPI's consistency rules hold when rank r reaches the files through the mount
 * MOUNTS/r. It prints each rule that is broken. The server keeps its files in /srv/export. */
#include <sys/stat.h>

#include "file.h"

enum { PIECE = 1000, MOST_RANKS = 3, NEW = MPI_MODE_CREATE | MPI_MODE_EXCL };

static const char *mounts, *scenario;
static char data[MOST_RANKS * PIECE], server_path[4200];
static MPI_Status status;
static int broken;

#define EXPECT(condition)                                                                \
    do {                                                                                 \
        if (!(condition)) broken = printf("%s: rank %d: false: %s\n", scenario, rank, #condition); \
    } while (0)

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static MPI_File open_on(MPI_Comm comm, int mode) {
    MPI_File f;
    int code = MPI_File_open(comm, path, mode, MPI_INFO_NULL, &f);
    if (code != MPI_SUCCESS) FAIL("%s: the open failed with class %d", scenario, class_of(code));
    MPI_File_set_errhandler(f, MPI_ERRORS_ARE_FATAL);
    return f;
}

static void synchronize(MPI_File f) {
    MPI_File_sync(f);
    barrier();
    MPI_File_sync(f);
}

static MPI_Offset size_of(MPI_File f) {
    MPI_Offset bytes;
    MPI_File_get_size(f, &bytes);
    return bytes;
}

static const char *piece_of(char letter) { return memset(data, letter, PIECE); }

static void write_piece(MPI_File f, int index, char letter) {
    MPI_File_write_at(f, index * PIECE, piece_of(letter), PIECE, MPI_CHAR, &status);
}

/* Whether data has count pieces, of a letter and those after it. */
static int has_pieces(int length, int count, char letter) {
    for (int i = 0; i < length; i++)
        if (data[i] != letter + i / PIECE) return 0;
    return length == count * PIECE;
}

static int reads_pieces(MPI_File f, int count, char letter) {
    MPI_File_read_at(f, 0, data, sizeof data, MPI_CHAR, &status);
    return has_pieces(count_of(&status, MPI_CHAR), count, letter);
}

static int server_has_pieces(char letter) {
    barrier();
    FILE *file = fopen(server_path, "r");
    CHECK(file);
    int length = fread(data, 1, sizeof data, file);
    fclose(file);
    return has_pieces(length, size, letter);
}

static void disjoint_writes(MPI_Comm comm, int mode) {
    MPI_File f = open_on(comm, mode | MPI_MODE_CREATE);
    barrier();
    write_piece(f, rank, 'a' + rank);
    barrier();
    MPI_File_close(&f);
    EXPECT(server_has_pieces('a'));
}

static void independent_writes(void) { disjoint_writes(MPI_COMM_WORLD, MPI_MODE_RDWR); }
static void write_only(void) { disjoint_writes(MPI_COMM_WORLD, MPI_MODE_WRONLY); }
static void separate_opens(void) { disjoint_writes(MPI_COMM_SELF, MPI_MODE_WRONLY); }

static void collective_writes(void) {
    MPI_File f = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR | NEW);
    MPI_File_write_at_all(f, rank * PIECE, piece_of('a' + rank), PIECE, MPI_CHAR, &status);
    MPI_File_close(&f);
    EXPECT(server_has_pieces('a'));
}

static void shared_pointer(void) {
    MPI_File f = open_on(MPI_COMM_WORLD, MPI_MODE_WRONLY | NEW);
    MPI_File_write_ordered(f, piece_of('a' + rank), PIECE, MPI_CHAR, &status);
    MPI_File_close(&f);
    EXPECT(server_has_pieces('a'));
}

/* A rank's accesses keep their order with no sync, though an aggregator on another host makes some. */
static void own_writes_through_an_aggregator(void) {
    MPI_File f = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR | NEW);
    deal(f, MPI_CHAR, "native");
    MPI_File_write_at(f, 0, "first", 5, MPI_CHAR, &status);
    MPI_File_read_at_all(f, 0, data, 5, MPI_CHAR, &status);
    EXPECT(!memcmp(data, "first", 5));
    MPI_File_write_at_all(f, 0, "second", 6, MPI_CHAR, &status);
    MPI_File_read_at(f, 0, data, 6, MPI_CHAR, &status);
    EXPECT(!memcmp(data, "second", 6));
    MPI_File_close(&f);
}

static void read_after_sync(void) {
    MPI_File f = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR | NEW);
    for (char letter = 'a'; letter < 'c'; letter++) {
        write_piece(f, rank, letter + rank);
        synchronize(f);
        EXPECT(size_of(f) == size * PIECE);
        EXPECT(reads_pieces(f, size, letter));
        synchronize(f);
    }
    MPI_File_close(&f);
}

/* Each reader has the old contents in its cache, first in a file that stays open and then in one that does not. */
static void read_only(void) {
    MPI_File f = rank == 0 ? open_on(MPI_COMM_SELF, MPI_MODE_WRONLY | NEW) : MPI_FILE_NULL;
    for (char letter = 'a'; letter < 'e'; letter++) {
        if (rank == 0) write_piece(f, 0, letter);
        if (rank == 0) MPI_File_sync(f);
        barrier();
        if (f == MPI_FILE_NULL) f = open_on(MPI_COMM_SELF, MPI_MODE_RDONLY);
        else MPI_File_sync(f);
        if (rank > 0) EXPECT(reads_pieces(f, 1, letter));
        if (rank > 0 && letter > 'a') MPI_File_close(&f);
        barrier();
    }
    if (rank == 0) MPI_File_close(&f);
}

static void sizes(void) {
    MPI_File f = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR | NEW);
    if (rank == 0) write_piece(f, 0, 'a'); /* so that its host remembers the size that is about to be set */
    barrier();
    if (rank > 0) write_piece(f, rank, 'a' + rank);
    MPI_File_set_size(f, PIECE);
    EXPECT(size_of(f) == PIECE);
    EXPECT(reads_pieces(f, 1, 'a'));
    MPI_File_preallocate(f, 100 * PIECE);
    EXPECT(size_of(f) == 100 * PIECE);
    struct stat server;
    EXPECT(stat(server_path, &server) == 0 && server.st_blocks * 512 >= 100 * PIECE);
    MPI_File_close(&f);
}

static void append(void) {
    for (int writer = 0; writer < size; writer++) {
        MPI_Offset at;
        MPI_File f = open_on(MPI_COMM_WORLD, MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_APPEND);
        MPI_File_get_position(f, &at);
        EXPECT(at == writer * PIECE);
        if (rank == writer) MPI_File_write(f, piece_of('a' + rank), PIECE, MPI_CHAR, &status);
        MPI_File_close(&f);
    }
    EXPECT(server_has_pieces('a'));
}

/* Each access is 20 system calls, on bytes that all ranks share. */
static void atomic_mode(void) {
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_CHAR, 0, 100000, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File f = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR | NEW);
    MPI_File_set_atomicity(f, 1);
    write_piece(f, rank, 'a' + rank);
    barrier();
    EXPECT(reads_pieces(f, size, 'a'));
    MPI_File_set_view(f, 0, MPI_CHAR, spaced, "native", MPI_INFO_NULL);
    for (int round = 0; round < 3; round++) {
        MPI_File_write_at(f, 0, piece_of('a' + rank), 20, MPI_CHAR, &status);
        MPI_File_read_at(f, 0, data, 20, MPI_CHAR, &status);
        EXPECT(!memcmp(data, data + 1, 19));
    }
    MPI_File_close(&f);
    MPI_Type_free(&spaced);
}

/* Every host remembers that a name is absent, or present, when another changes that. */
static void names(void) {
    MPI_File f;
    char folder[sizeof path];
    strcpy(folder, path);
    strcat(path, "/file");
    EXPECT(access(path, F_OK) != 0);
    barrier();
    if (rank == 0) CHECK(mkdir(folder, 0700) == 0);
    for (int host = 0; host < size; host++) {
        f = open_on(MPI_COMM_WORLD, MPI_MODE_RDWR | NEW);
        EXPECT(size_of(f) == 0);
        barrier();
        write_piece(f, rank, 'a');
        MPI_File_close(&f);
        if (rank == size - 1 - host) EXPECT(MPI_File_delete(path, MPI_INFO_NULL) == MPI_SUCCESS);
        barrier();
        EXPECT(class_of(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &f)) == MPI_ERR_NO_SUCH_FILE);
    }
}

static void run(const char *name, void (*function)(void)) {
    const char *version = strrchr(mounts, '/') + 1;
    scenario = name;
    snprintf(path, sizeof path, "%s/%d/%s-%s", mounts, rank, version, name);
    snprintf(server_path, sizeof server_path, "/srv/export/%s-%s", version, name);
    function();
    fflush(stdout);
    barrier();
}

#define RUN(function) run(#function, function)

int main(int argc, char **argv) {
    start();
    CHECK(argc == 2 && size <= MOST_RANKS);
    mounts = argv[1];
    RUN(independent_writes);
    RUN(write_only);
    RUN(separate_opens);
    RUN(collective_writes);
    RUN(shared_pointer);
    RUN(own_writes_through_an_aggregator);
    RUN(read_after_sync);
    RUN(read_only);
    RUN(sizes);
    RUN(append);
    RUN(atomic_mode);
    RUN(names);
    return finish() || broken;
}
