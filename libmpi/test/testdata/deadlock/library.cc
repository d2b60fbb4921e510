// A library with no debug information that blocks, or else the program that calls it.
#include <mpi.h>

namespace solver {
struct Grid {
    __attribute__((noinline)) void exchange(int tag);
    int step();
    int word;
};
}

#ifdef LIBRARY
void solver::Grid::exchange(int tag) {
    MPI_Recv(&word, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    word++;
}

int solver::Grid::step() { return exchange(1), word; }
#else
int main() {
    MPI_Init(nullptr, nullptr);
    int result = solver::Grid().step(); // @solve
    MPI_Finalize();
    return result;
}
#endif
