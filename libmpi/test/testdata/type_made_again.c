/* Types that are made from equal arguments share nothing that the program can see, and those made
 * from other arguments keep their own layout and contents.
 * ranks: 1 */
#include "check.h"

int main(void) {
    start();
    return_errors();
    MPI_Datatype first, second, old;
    char name[MPI_MAX_OBJECT_NAME];
    int n, integers[3], data[8] = {0};
    MPI_Type_vector(2, 1, 3, MPI_INT, &first);
    MPI_Type_commit(&first);
    MPI_Type_set_name(first, "first");
    MPI_Type_vector(2, 1, 3, MPI_INT, &second);
    CHECK(first != second);
    MPI_Type_get_name(second, name, &n);
    EQUAL_TEXT(name, "");
    FAILS(MPI_Send(data, 1, second, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_ERR_TYPE);
    MPI_Type_free(&first);
    MPI_Type_free(&second);

    for (int i = 0; i < 20000; i++) {
        int count = 1 + rand() % 30, stride = 2 + rand() % 10, wide = rand() % 2;
        MPI_Aint lower, extent;
        MPI_Type_vector(count, 2, stride, wide ? MPI_DOUBLE : MPI_INT, &first);
        MPI_Type_get_extent(first, &lower, &extent);
        EQUAL(extent, ((count - 1) * stride + 2) * (wide ? 8 : 4));
        MPI_Type_get_contents(first, 3, 0, 1, integers, NULL, &old);
        CHECK(integers[0] == count && integers[2] == stride && old == (wide ? MPI_DOUBLE : MPI_INT));
        MPI_Type_free(&first);
    }
    return finish();
}
