/* For AddressSanitizer. The argument names a mistake. With "none", buffers span memory that no call touches. */
#include "check.h"

enum { LONG = 300000 };

static int *ints(int count) {
    int *block = malloc(count * sizeof *block);
    for (int i = 0; i < count; i++) block[i] = rank ? -1 : i;
    return block;
}

static void transfer(int have, int sent, int room, int named) {
    int *block = ints(rank ? room : have);
    if (rank == 0) MPI_Send(block, sent, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else MPI_Recv(block, named, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < sent; i++) EQUAL(block[i], i);
    free(block);
}

static void overrun_receive(void) { transfer(4, 4, 3, 4); }
static void overrun_long_receive(void) { transfer(LONG, LONG, LONG - 1, LONG); }
static void overrun_send(void) { transfer(3, 4, 4, 4); }

static void overrun_strided(void) {
    MPI_Datatype column;
    MPI_Type_vector(4, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Sendrecv(ints(4), 4, MPI_INT, 0, 0, ints(6), 1, column, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void overrun_reduce(void) { MPI_Allreduce(ints(4), ints(3), 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD); }

/* The type's two blocks are separate allocations, with forbidden memory between them. */
static void use_scattered_type(void) {
    int *a = ints(2), *b = ints(2), *shared = ints(4), packed[4], position = 0;
    MPI_Datatype both;
    MPI_Type_create_hindexed_block(2, 2, (MPI_Aint[]){(MPI_Aint)a, (MPI_Aint)b}, MPI_INT, &both);
    MPI_Type_commit(&both);
    MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD);
    MPI_Pack(MPI_BOTTOM, 1, both, packed, sizeof packed, &position, MPI_COMM_WORLD);
    CHECK(!memcmp(packed, (int[]){0, 1, 0, 1}, sizeof packed));

    MPI_Win win;
    MPI_Win_create(shared, sizeof packed, sizeof *shared, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    if (rank == 1) MPI_Accumulate(MPI_BOTTOM, 1, both, 0, 0, 4, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    MPI_Get(MPI_BOTTOM, 1, both, 0, 0, 4, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    CHECK(a[0] == 0 && a[1] == 2 && b[0] == 2 && b[1] == 4);
    MPI_Type_free(&both);
    free(a), free(b), free(shared);
}

#define CASE(name) if (!strcmp(argv[1], #name)) overrun_##name()

int main(int argc, char **argv) {
    start();
    CASE(receive);
    CASE(long_receive);
    CASE(send);
    CASE(strided);
    CASE(reduce);
    transfer(4, 4, 4, 100);
    transfer(LONG, LONG, LONG, 2 * LONG);
    use_scattered_type();
    return finish();
}
