/* Under the check, a message that cannot be copied fails with MPI_ERR_NO_MEM, and a result that cannot goes unwatched. */
#include <sys/mman.h>

#include "limit.h"

enum { LONG = 257 << 20 };

int main(void) {
    start();
    return_errors();
    MPI_Comm world = MPI_COMM_WORLD;
    char *data = mmap(NULL, LONG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    MPI_Request request;
    MPI_Message message;
    MPI_Barrier(world);
    if (rank == 0) {
        data[LONG - 1] = 7;
        for (int i = 0; i < 2; i++) EQUAL(MPI_Send(data, LONG, MPI_CHAR, 1, 0, world), MPI_SUCCESS);
    } else {
        limit_address_space(256 << 20);
        FAILS(MPI_Send(data, LONG, MPI_CHAR, 0, 0, world), MPI_ERR_NO_MEM);
        FAILS(MPI_Recv(data, LONG, MPI_CHAR, 0, 0, world, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
        EQUAL(MPI_Mprobe(0, 0, world, &message, MPI_STATUS_IGNORE), MPI_SUCCESS);
        FAILS(MPI_Mrecv(data, LONG, MPI_CHAR, &message, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    }
    EQUAL(MPI_Ibcast(data, LONG, MPI_CHAR, 0, world, &request), MPI_SUCCESS);
    EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(data[LONG - 1], 7);
    return finish();
}
