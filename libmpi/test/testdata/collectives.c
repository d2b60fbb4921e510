/* Every collective but those of neighbours, in every form, in place, and between groups.
 * ranks: 1 2 5
 */
#include "collective.h"

static MPI_Comm comm;
static int inter, me, locals, peers, in_place, n;
/* Ranks are numbered over both groups for value: this group's from ours, the other's from theirs. */
static int ours, theirs;
/* The root's own rank, and what this rank gives for it. */
static int root_rank, root, is_root, hears_root;

static int length(int varied, int a, int b) { return varied ? (a + b) % 3 * n : n; }

static list peer_blocks(int varied, int with) {
    int lengths[MOST];
    for (int i = 0; i < peers; i++) lengths[i] = length(varied, theirs + i, with);
    return list_of(peers, lengths, varied);
}

static void bcast(void) {
    list l = one_block(n);
    if (is_root) fill(&l, 0, 0, 0);
    CALL(Bcast, bcast, is_root || hears_root ? l.data : NULL, n / per, type, root, comm);
    if (is_root || hears_root) take(&l, 0, 0, 0);
    discard(&l);
}

/* Arguments that play no part on a rank are invalid there. */
static void gather(int varied, int all) {
    int receives = all || is_root, sends = all || hears_root, here = in_place && receives;
    list out = one_block(length(varied, ours + me, 0)), in = peer_blocks(varied, 0);
    fill(here ? &in : &out, here ? me : 0, ours + me, 0);
    void *from = here ? MPI_IN_PLACE : sends ? out.data : NULL, *to = receives ? in.data : NULL;
    MPI_Datatype out_type = sends && !here ? type : MPI_DATATYPE_NULL, in_type = receives ? type : MPI_DATATYPE_NULL;
    if (all && varied) CALL(Allgatherv, allgatherv, from, out.counts[0], out_type, to, COUNTS(in), PLACES(in), type, comm);
    else if (all) CALL(Allgather, allgather, from, n / per, out_type, to, n / per, type, comm);
    else if (varied) CALL(Gatherv, gatherv, from, out.counts[0], out_type, to, receives ? COUNTS(in) : NULL, PLACES(in), in_type, root, comm);
    else CALL(Gather, gather, from, n / per, out_type, to, n / per, in_type, root, comm);
    for (int i = 0; i < peers && receives; i++) take(&in, i, theirs + i, 0);
    if (!here) take(&out, 0, ours + me, 0);
    discard(&in);
    discard(&out);
}

static void scatter(int varied) {
    int here = in_place && is_root;
    list out = peer_blocks(varied, 0), in = one_block(length(varied, ours + me, 0));
    for (int i = 0; i < peers; i++) fill(&out, i, 0, theirs + i);
    void *from = is_root ? out.data : NULL, *to = here ? MPI_IN_PLACE : hears_root ? in.data : NULL;
    MPI_Datatype out_type = is_root ? type : MPI_DATATYPE_NULL;
    if (varied) CALL(Scatterv, scatterv, from, COUNTS(out), is_root ? PLACES(out) : NULL, out_type, to, in.counts[0], type, root, comm);
    else CALL(Scatter, scatter, from, n / per, out_type, to, n / per, type, root, comm);
    if (hears_root && !here) take(&in, 0, 0, ours + me);
    for (int i = 0; i < peers; i++) take(&out, i, 0, theirs + i);
    discard(&in);
    discard(&out);
}

static void alltoall(char kind) {
    list out = peer_blocks(kind != ' ', ours + me), in = peer_blocks(kind != ' ', ours + me);
    for (int i = 0; i < peers; i++) fill(in_place ? &in : &out, i, ours + me, theirs + i);
    void *from = in_place ? MPI_IN_PLACE : out.data;
    if (kind == ' ') CALL(Alltoall, alltoall, from, n / per, type, in.data, n / per, type, comm);
    if (kind == 'v') CALL(Alltoallv, alltoallv, from, in_place ? NULL : COUNTS(out), PLACES(out), type, in.data, COUNTS(in), PLACES(in), type, comm);
    places_in_bytes(&out);
    places_in_bytes(&in);
    if (kind == 'w') CALL(Alltoallw, alltoallw, from, COUNTS(out), PLACES(out), out.types, in.data, COUNTS(in), PLACES(in), in.types, comm);
    for (int i = 0; i < peers; i++) take(&in, i, theirs + i, ours + me);
    discard(&in);
    free(out.data);
}

/* The map x -> a*x + b. Composing them does not commute. The gap keeps the type from being contiguous. */
typedef struct {
    unsigned a, gap, b;
} map;
static MPI_Datatype map_type;
static MPI_Op compose_op;

static map compose(map f, map g) { return (map){f.a * g.a, g.gap, f.b * g.a + g.b}; }
static map operand(int from, int i) { return (map){2 * (from + i) + 3, 77, from * from + i}; }

static void compose_all(void *in, void *inout, int *count, MPI_Datatype *datatype) {
    for (int i = 0; i < *count; i++) ((map *)inout)[i] = compose(((map *)in)[i], ((map *)inout)[i]);
}

static void reduction(const char *name) {
#define IS(text) (strcmp(name, text) == 0)
    /* Both groups scatter the same total. Rank 0's block goes to rank 1 in the uneven form. */
    int each = inter ? n / 3 * peers : n, scatters = IS("scatter") || IS("block");
    int total = scatters ? each * locals : n, first = scatters ? each * me : 0, count = scatters ? each : n;
    list blocks = {0};
    for (int i = 0; i < locals; i++) blocks.large_counts[i] = blocks.counts[i] = locals == 1 || i > 1 ? each : 2 * i * each;
    if (IS("scatter")) count = blocks.counts[me], first = me > 1 ? first : 0;
    int receives = IS("reduce") ? is_root : 1, here = in_place && receives;
    map *out = malloc((total + 1) * sizeof(map)), *in = malloc((total + 1) * sizeof(map));
    for (int i = 0; i < total; i++) out[i] = operand(ours + me, i), in[i] = here ? out[i] : (map){0, 77, 0};
    void *from = here ? MPI_IN_PLACE : out;
    if (IS("reduce") && root == MPI_PROC_NULL) CALL(Reduce, reduce, NULL, NULL, 0, MPI_BYTE, MPI_SUM, root, comm);
    else if (IS("reduce")) CALL(Reduce, reduce, from, receives ? in : NULL, n, map_type, compose_op, root, comm);
    if (IS("all")) CALL(Allreduce, allreduce, from, in, n, map_type, compose_op, comm);
    if (IS("scan")) CALL(Scan, scan, from, in, n, map_type, compose_op, comm);
    if (IS("exscan")) CALL(Exscan, exscan, from, me || here ? in : NULL, n, map_type, compose_op, comm);
    if (IS("block")) CALL(Reduce_scatter_block, reduce_scatter_block, from, in, each, map_type, compose_op, comm);
    if (IS("scatter")) CALL(Reduce_scatter, reduce_scatter, from, in, COUNTS(blocks), map_type, compose_op, comm);
    int sources = IS("scan") ? me + 1 : IS("exscan") ? me : peers;
    for (int i = 0; i < count && receives && sources; i++) {
        map want = operand(theirs, first + i);
        for (int source = 1; source < sources; source++) want = compose(want, operand(theirs + source, first + i));
        if (memcmp(&in[i], &want, sizeof want)) FAIL("%s in form %d: element %d of %d is wrong", name, form, i, count);
    }
    free(out);
    free(in);
}

static void everything(int turn) {
    int root_is_ours = !inter || (ours == 0) == turn % 2;
    root_rank = turn % (root_is_ours ? locals : peers);
    is_root = root_is_ours && me == root_rank;
    hears_root = !inter || !root_is_ours;
    root = hears_root ? root_rank : is_root ? MPI_ROOT : MPI_PROC_NULL;
    IN_FORM(Barrier, barrier, , comm);
    bcast();
    for (int varied = 0; varied < 2; varied++) gather(varied, 0), gather(varied, 1), scatter(varied);
    alltoall(' '), alltoall('v'), alltoall('w');
    reduction("reduce"), reduction("all"), reduction("block"), reduction("scatter");
    if (!inter) reduction("scan"), reduction("exscan");
}

static void every_form(void) {
    MPI_Comm_test_inter(comm, &inter);
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &locals);
    peers = inter ? size - locals : size;
    static const int lengths[] = {3, 0, 6, 9000, 33};
    for (int turn = 0; turn < FORMS * 2 * (2 - inter); turn++) {
        form = turn % FORMS, large = turn / FORMS % 2, in_place = turn / FORMS / 2, n = lengths[turn % 5];
        everything(turn);
    }
    MPI_Comm_free(&comm);
}

static int term(int from, int i) { return from * 1009 + i + n; }

static void expect_sums(const char *name, const int *got, int first, int count, int sources) {
    for (int i = 0; i < count && sources; i++) {
        int want = 0;
        for (int from = 0; from < sources; from++) want += term(from, first + i);
        if (got[i] != want) FAIL("%s of %d ints: element %d is %d, not %d", name, n, i, got[i], want);
    }
}

static void sums(void) {
    int total = n * locals, counts[MOST], *out = malloc((total + 1) * sizeof(int)), *in = malloc((total + 1) * sizeof(int));
    void *from = in_place ? MPI_IN_PLACE : out;
    for (int i = 0; i < locals; i++) counts[i] = locals == 1 || i > 1 ? n : 2 * i * n;
#define SUM(Name, first, count, sources, ...)                      \
    for (int i = 0; i < total; i++) {                              \
        out[i] = term(me, i);                                      \
        in[i] = in_place ? out[i] : UNTOUCHED;                     \
    }                                                              \
    MPI_##Name(__VA_ARGS__);                                       \
    expect_sums(#Name, in, first, count, sources)
    SUM(Reduce, 0, n, is_root * locals, is_root ? from : out, is_root ? in : NULL, n, MPI_INT, MPI_SUM, root, comm);
    SUM(Allreduce, 0, n, locals, from, in, n, MPI_INT, MPI_SUM, comm);
    SUM(Scan, 0, n, me + 1, from, in, n, MPI_INT, MPI_SUM, comm);
    SUM(Exscan, 0, n, me, from, in, n, MPI_INT, MPI_SUM, comm);
    SUM(Reduce_scatter_block, me * n, n, locals, from, in, n, MPI_INT, MPI_SUM, comm);
    SUM(Reduce_scatter, me > 1 ? me * n : 0, counts[me], locals, from, in, counts, MPI_INT, MPI_SUM, comm);
    free(out);
    free(in);
}

/* Blocking calls on plain ints, which become direct calls, with lengths on both sides of each limit. A few turns
 * in a row have one length, and the next few have another in the same class. */
static void changing_lengths(void) {
    static const int lengths[] = {1, 7, 62, 63, 64, 2, 65, 128, 100, 0, 61, 1025, 2048, 2049, 5};
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    type = MPI_INT, stride = per = 1;
    form = BLOCKING, large = inter = ours = theirs = 0, me = rank, locals = peers = size;
    for (int turn = 0; turn < 6 * (int)(sizeof lengths / sizeof *lengths); turn++) {
        n = lengths[turn / 6], in_place = turn / 3 % 2;
        everything(turn / 18);
        sums();
    }
    MPI_Comm_free(&comm);
}

int main(void) {
    start();
    choose_type();
    MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &map_type);
    MPI_Type_commit(&map_type);
    MPI_Op_create(compose_all, 0, &compose_op);

    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    every_form();
    if (size > 1) {
        MPI_Comm half;
        int first = size / 2;
        ours = rank < first ? 0 : first, theirs = first - ours;
        MPI_Comm_split(MPI_COMM_WORLD, ours, 0, &half);
        MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, theirs, 0, &comm);
        MPI_Comm_free(&half);
        every_form();
    }
    MPI_Type_free(&type);
    changing_lengths();
    MPI_Op_free(&compose_op);
    MPI_Type_free(&map_type);
    return finish();
}
