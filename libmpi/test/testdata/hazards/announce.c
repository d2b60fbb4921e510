/* Each rank prints its process id once it is through MPI_Init. */
#include "check.h"

int main(void) {
    start();
    printf("rank %d is %d\n", rank, (int)getpid());
    return finish();
}
