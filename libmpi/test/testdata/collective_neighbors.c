/* The neighbour collectives in every form, where ranks are missing, repeated or their own neighbours.
 * ranks: 1 2 4
 */
#include "collective.h"

/* Block i arrives from sources[i], where it was block origins[i]. A block is as long as its number says. */
static void exchange(MPI_Comm comm, int ins, const int *sources, const int *origins, int outs) {
    for (int turn = 0; turn < FORMS * 2 * 5; turn++) {
        form = turn % FORMS, large = turn / FORMS % 2;
        int kind = turn / FORMS / 2, gathers = kind < 2, varied = kind != 0 && kind != 2, lengths[MOST];
        for (int i = 0; i < MOST; i++) lengths[i] = !varied ? 6 : 3 * (gathers ? rank : i);
        list out = list_of(gathers ? 1 : outs, lengths, varied);
        for (int i = 0; i < out.blocks; i++) fill(&out, i, rank, i);
        for (int i = 0; i < ins; i++) lengths[i] = !varied || sources[i] < 0 ? 6 : 3 * (gathers ? sources[i] : origins[i]);
        list in = list_of(ins, lengths, varied);
        if (kind == 0) CALL(Neighbor_allgather, neighbor_allgather, out.data, 6 / per, type, in.data, 6 / per, type, comm);
        if (kind == 1) CALL(Neighbor_allgatherv, neighbor_allgatherv, out.data, out.counts[0], type, in.data, COUNTS(in), PLACES(in), type, comm);
        if (kind == 2) CALL(Neighbor_alltoall, neighbor_alltoall, out.data, 6 / per, type, in.data, 6 / per, type, comm);
        if (kind == 3)
            CALL(Neighbor_alltoallv, neighbor_alltoallv, out.data, COUNTS(out), PLACES(out), type, in.data, COUNTS(in), PLACES(in), type, comm);
        places_in_bytes(&out);
        places_in_bytes(&in);
        if (kind == 4)
            CALL(Neighbor_alltoallw, neighbor_alltoallw, out.data, COUNTS(out), out.large_places, out.types, in.data, COUNTS(in),
                 in.large_places, in.types, comm);
        for (int i = 0; i < ins; i++)
            if (sources[i] != MPI_PROC_NULL) take(&in, i, sources[i], gathers ? 0 : origins[i]);
        discard(&in);
        free(out.data);
    }
    MPI_Comm_free(&comm);
}

static void grid(int periodic) {
    MPI_Comm comm;
    int dims[3] = {0}, periods[3] = {periodic, 1, periodic}, sources[6], origins[6] = {1, 0, 3, 2, 5, 4};
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, periods, 0, &comm);
    for (int d = 0; d < 3; d++) MPI_Cart_shift(comm, d, 1, &sources[2 * d], &sources[2 * d + 1]);
    exchange(comm, 6, sources, origins, 6);
}

/* Each rank sends to the next one twice, with itself in between. */
static void doubled_ring(void) {
    MPI_Comm comm;
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int sources[] = {previous, rank, previous}, destinations[] = {next, rank, next}, origins[] = {0, 1, 2};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, sources, sources, 3, destinations, destinations, MPI_INFO_NULL, 0, &comm);
    exchange(comm, 3, sources, origins, 3);
}

/* Rank 0 only sends, and the others only receive. */
static void star(void) {
    MPI_Comm comm;
    int others[MOST], centre = 0, origin = rank - 1, outs = rank ? 0 : size - 1;
    for (int i = 0; i < MOST; i++) others[i] = i + 1;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, rank > 0, &centre, others, outs, others, others, MPI_INFO_NULL, 0, &comm);
    exchange(comm, rank > 0, &centre, &origin, outs);
}

static void complete_graph(void) {
    MPI_Comm comm;
    int index[MOST], edges[MOST * MOST], origins[MOST];
    for (int i = 0; i < size; i++) index[i] = (i + 1) * size, origins[i] = rank;
    for (int i = 0; i < size * size; i++) edges[i] = i % size;
    MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, 0, &comm);
    exchange(comm, size, edges, origins, size);
}

/* As in Open MPI, a graph may have the missing neighbours of a grid. Their blocks are not looked at. */
static void open_chain(void) {
    MPI_Comm comm;
    int previous = rank ? rank - 1 : MPI_PROC_NULL, next = rank + 1 < size ? rank + 1 : MPI_PROC_NULL, got = -1, source, destination;
    MPI_Aint out = next == MPI_PROC_NULL ? 0 : (MPI_Aint)&rank, in = rank ? (MPI_Aint)&got : 0;
    MPI_Datatype one = MPI_INT;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    MPI_Dist_graph_neighbors(comm, 1, &source, MPI_UNWEIGHTED, 1, &destination, MPI_UNWEIGHTED);
    CHECK(source == previous && destination == next);
    MPI_Neighbor_alltoallw(MPI_BOTTOM, (int[]){1}, &out, &one, MPI_BOTTOM, (int[]){1}, &in, &one, comm);
    EQUAL(got, rank - 1);
    MPI_Comm_free(&comm);
}

int main(void) {
    start();
    choose_type();
    grid(0);
    grid(1);
    doubled_ring();
    star();
    complete_graph();
    open_chain();
    MPI_Type_free(&type);
    return finish();
}
