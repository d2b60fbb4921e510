/* Types and groups whose handles are given out again, and the other local calls that are direct. Each is
 * made several times, since the first is often a general call.
 * ranks: 1 2 */
#include <pthread.h>

#include "check.h"

#define I(...) (int[]){__VA_ARGS__}

enum { KINDS = 9, INTS = 64, TIMES = 4 };

/* Makes a type that takes the ints at 0 and at 2 + gap, or for one kind at 0 and 1. */
static MPI_Datatype make(int kind, int gap) {
    MPI_Datatype t;
    int next = 2 + gap;
    MPI_Aint bytes[] = {0, next * sizeof(int)};
    if (kind == 0) MPI_Type_contiguous(2, MPI_INT, &t);
    if (kind == 1) MPI_Type_vector(2, 1, next, MPI_INT, &t);
    if (kind == 2) MPI_Type_create_hvector(2, 1, bytes[1], MPI_INT, &t);
    if (kind == 3) MPI_Type_indexed(2, I(1, 1), I(0, next), MPI_INT, &t);
    if (kind == 4) MPI_Type_create_hindexed(2, I(1, 1), bytes, MPI_INT, &t);
    if (kind == 5) MPI_Type_create_indexed_block(2, 1, I(0, next), MPI_INT, &t);
    if (kind == 6) MPI_Type_create_struct(2, I(1, 1), bytes, (MPI_Datatype[]){MPI_INT, MPI_INT}, &t);
    if (kind == 7) MPI_Type_create_subarray(2, I(2, next), I(2, 1), I(0, 0), MPI_ORDER_C, MPI_INT, &t);
    if (kind == 8) MPI_Type_vector_c(2, 1, next, MPI_INT, &t);
    return t;
}

static void use(MPI_Datatype t, int kind, int gap) {
    int data[INTS], back[INTS] = {0}, packed[3] = {-1}, position = sizeof(int), bytes, next = kind ? 2 + gap : 1;
    MPI_Aint lower, extent;
    for (int i = 0; i < INTS; i++) data[i] = 100 + i;
    MPI_Type_commit(&t);
    MPI_Type_get_true_extent(t, &lower, &extent);
    MPI_Pack_size(3, t, MPI_COMM_SELF, &bytes);
    CHECK(lower == 0 && extent == (next + 1) * (int)sizeof(int) && bytes == 6 * sizeof(int));
    MPI_Pack(data, 1, t, packed, sizeof packed, &position, MPI_COMM_SELF);
    CHECK(position == sizeof packed && packed[0] == -1 && packed[1] == 100 && packed[2] == 100 + next);
    FAILS(MPI_Pack(data, 1, t, packed, sizeof packed, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    position = sizeof(int);
    MPI_Unpack(packed, sizeof packed, &position, back, 1, t, MPI_COMM_SELF);
    for (int i = 0; i < INTS; i++) EQUAL(back[i], i == 0 || i == next ? data[i] : 0);
}

static int deletions;

static int count_deletion(MPI_Datatype t, int key, void *value, void *extra) {
    (void)t, (void)key, (void)value, (void)extra;
    deletions++;
    return MPI_SUCCESS;
}

static void a_type_made_again_is_new(int kind, int key) {
    for (int time = 0; time < 2 * TIMES; time++) {
        MPI_Datatype t = make(kind, 1), twin = make(kind, 1), stale = t;
        char name[MPI_MAX_OBJECT_NAME];
        int data[INTS] = {0}, n, before = deletions;
        MPI_Count counts[4];
        void *value;
        CHECK(t != twin);
        FAILS(MPI_Send(data, 1, t, MPI_PROC_NULL, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
        MPI_Type_get_name(t, name, &n);
        EQUAL(n, 0);
        MPI_Type_get_attr(t, key, &value, &n);
        EQUAL(n, 0);
        MPI_Type_get_envelope_c(t, &counts[0], &counts[1], &counts[2], &counts[3], &n);
        EQUAL(counts[2], kind == 8 ? 3 : 0);
        use(t, kind, 1);
        if (time == 2) MPI_Type_set_name(t, "named");
        if (time == 5) MPI_Type_set_attr(t, key, NULL);
        MPI_Type_free(&t);
        EQUAL(deletions - before, time == 5);
        EQUAL(t, MPI_DATATYPE_NULL);
        FAILS(MPI_Type_size(stale, &n), MPI_ERR_TYPE);
        FAILS(MPI_Type_free(&stale), MPI_ERR_TYPE);
        use(twin, kind, 1);
        MPI_Type_free(&twin);
    }
}

/* More shapes than are remembered, so that threads take, replace and free one another's. */
static void *churn(void *unused) {
    for (int i = 0; i < 20000; i++) {
        int kind = i % KINDS, gap = i % 3 ? 0 : i / 3 % (INTS - 3);
        MPI_Datatype t = make(kind, gap);
        use(t, kind, gap);
        EQUAL(MPI_Type_free(&t), MPI_SUCCESS);
    }
    return unused;
}

static void a_group_outlives_its_communicator(void) {
    MPI_Comm reversed;
    MPI_Group world, groups[TIMES], stale;
    int n;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_group(reversed, &stale);
    world = stale;
    MPI_Group_free(&world);
    FAILS(MPI_Group_size(stale, &n), MPI_ERR_GROUP);
    for (int i = 0; i < TIMES; i++) MPI_Comm_group(reversed, &groups[i]);
    for (int i = 0; i < TIMES; i++) {
        if (i == 1) MPI_Comm_free(&reversed);
        MPI_Comm_group(MPI_COMM_WORLD, &world);
        MPI_Group_translate_ranks(groups[i], 1, I(0), world, &n);
        EQUAL(n, size - 1);
        EQUAL(MPI_Group_free(&groups[i]), MPI_SUCCESS);
        EQUAL(MPI_Group_free(&world), MPI_SUCCESS);
    }
    FAILS(MPI_Group_size(stale, &n), MPI_ERR_GROUP);
}

static void many_attributes(void) {
    enum { KEYS = 24 };
    int keys[KEYS], found;
    int *value;
    for (int i = 0; i < KEYS; i++) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
        MPI_Comm_get_attr(MPI_COMM_SELF, keys[i], &value, &found);
        EQUAL(found, 0);
        MPI_Comm_set_attr(MPI_COMM_SELF, keys[i], &keys[i]);
    }
    for (int i = 0; i < KEYS; i++) {
        MPI_Comm_get_attr(MPI_COMM_SELF, keys[i], &value, &found);
        CHECK(found && value == &keys[i]);
        MPI_Comm_delete_attr(MPI_COMM_SELF, keys[i]);
        MPI_Comm_free_keyval(&keys[i]);
    }
}

static void a_long_array_of_requests(void) {
    enum { LONG = 200 };
    MPI_Request requests[LONG];
    int got[LONG], indices[LONG], n, peer = size - 1 - rank;
    for (int i = 0; i < LONG; i++) MPI_Irecv(&got[i], 1, MPI_INT, peer, i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < LONG; i++) {
        int tag = i * 37 % LONG;
        MPI_Testall(LONG, requests, &n, MPI_STATUSES_IGNORE);
        EQUAL(n, 0);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Send(&tag, 1, MPI_INT, peer, tag, MPI_COMM_WORLD);
        if (i % 2) MPI_Waitany(LONG, requests, indices, MPI_STATUS_IGNORE);
        for (n = i % 2; n == 0;) MPI_Testsome(LONG, requests, &n, indices, MPI_STATUSES_IGNORE);
        CHECK(n == 1 && indices[0] == tag && got[tag] == tag && requests[tag] == MPI_REQUEST_NULL);
    }
    MPI_Testany(LONG, requests, indices, &n, MPI_STATUS_IGNORE);
    CHECK(n && indices[0] == MPI_UNDEFINED);
}

int main(void) {
    int key;
    pthread_t other;
    start_threads(MPI_THREAD_MULTIPLE);
    return_errors();
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, count_deletion, &key, NULL);
    for (int kind = 0; kind < KINDS; kind++) a_type_made_again_is_new(kind, key);
    CHECK(!pthread_create(&other, NULL, churn, NULL));
    churn(NULL);
    pthread_join(other, NULL);
    a_group_outlives_its_communicator();
    many_attributes();
    a_long_array_of_requests();
    return finish();
}
