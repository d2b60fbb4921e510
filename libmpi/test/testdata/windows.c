/* Windows of each flavor: accesses, epochs, their errors, and what a window tells of itself.
 * ranks: 3
 * mca: osc=pt2pt
 */
#include "check.h"

enum { N = 8 };
static int next, previous, handled, deleted;

static void count_error(MPI_Win *win, int *code, ...) { handled = class_of(*code); }
static int note_deletion(MPI_Win win, int key, void *value, void *extra) { return deleted++, MPI_SUCCESS; }

static MPI_Group group_of(MPI_Win win, int member) {
    MPI_Group all, one;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

/* Displacements count bytes, and the next rank's memory starts at there. */
static void active(MPI_Win win, long *mine, MPI_Aint there) {
    long out[2] = {rank + 1, rank + 11}, in[2] = {0};
    MPI_Datatype spaced;
    MPI_Type_vector(2, 1, 2, MPI_LONG, &spaced);
    MPI_Type_commit(&spaced);
    memset(mine, 0, N * sizeof *mine);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put_c(out, 2, MPI_LONG, next, there, 1, spaced, win);
    MPI_Win_fence(0, win);
    MPI_Accumulate(out, 2, MPI_LONG, next, there, 1, spaced, MPI_PROD, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK(mine[0] == (previous + 1) * (previous + 1) && mine[1] == 0 && mine[2] == (previous + 11) * (previous + 11));
    MPI_Group origin = group_of(win, previous), target = group_of(win, next);
    for (int test = 0; test < 2; test++) {
        MPI_Win_post(origin, 0, win);
        MPI_Win_start(target, 0, win);
        MPI_Get(in, 2, MPI_LONG, next, there, 1, spaced, win);
        MPI_Win_complete(win);
        for (int done = !test; !done;) MPI_Win_test(win, &done);
        if (!test) MPI_Win_wait(win);
        EQUAL(in[1], out[1] * out[1]);
    }
    MPI_Group_free(&origin), MPI_Group_free(&target), MPI_Type_free(&spaced);
}

static void passive(MPI_Win win, MPI_Aint there) {
    long five = 5, seven = 7, old, now;
    MPI_Request r[4];
    MPI_Win_lock_all(0, win);
    MPI_Rput(&five, 1, MPI_LONG, next, there, 1, MPI_LONG, win, &r[0]);
    MPI_Win_flush_all(win);
    MPI_Raccumulate(&five, 1, MPI_LONG, next, there, 1, MPI_LONG, MPI_SUM, win, &r[1]);
    MPI_Rget_accumulate(&seven, 1, MPI_LONG, &old, 1, MPI_LONG, next, there, 1, MPI_LONG, MPI_REPLACE, win, &r[2]);
    MPI_Win_flush(next, win);
    MPI_Rget(&now, 1, MPI_LONG, next, there, 1, MPI_LONG, win, &r[3]);
    MPI_Waitall(4, r, MPI_STATUSES_IGNORE);
    CHECK(old == 10 && now == 7);
    MPI_Compare_and_swap(&five, &seven, &old, MPI_LONG, next, there, win);
    MPI_Fetch_and_op(&seven, &now, MPI_LONG, next, there, MPI_SUM, win);
    MPI_Win_flush_local_all(win);
    CHECK(old == 7 && now == 5);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &now, 1, MPI_LONG, next, there, 1, MPI_LONG, MPI_NO_OP, win);
    MPI_Win_flush_local(next, win);
    EQUAL(now, 12);
    MPI_Win_sync(win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Get(&now, 1, MPI_LONG, next, there, 1, MPI_LONG, win); /* an access answers only for its own flush */
    FAILS(MPI_Win_flush(size, win), MPI_ERR_RANK);
    MPI_Get(&old, 1, MPI_LONG, next, there, 1, MPI_LONG, win);
    MPI_Win_unlock_all(win);
    FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
    MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);
}

static void refusals(MPI_Win win, MPI_Aint there) {
    long x[2] = {0};
    MPI_Errhandler handler, got;
    MPI_Win_create_errhandler(count_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Win_get_errhandler(win, &got);
    EQUAL(got, handler);
    MPI_Errhandler_free(&handler), MPI_Errhandler_free(&got);
    FAILS(MPI_Put(x, 1, MPI_LONG, next, there, 1, MPI_LONG, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock(0, next, 0, win), MPI_ERR_LOCKTYPE);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    FAILS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Put(x, -1, MPI_LONG, next, there, 1, MPI_LONG, win), MPI_ERR_COUNT);
    EQUAL(handled, MPI_ERR_COUNT);
    FAILS(MPI_Accumulate(x, 1, MPI_DOUBLE, next, there, 1, MPI_DOUBLE, MPI_BOR, win), MPI_ERR_OP);
    MPI_Put(x, 2, MPI_LONG, next, there + (N - 1) * sizeof *x, 2, MPI_LONG, win);
    MPI_Win_unlock(next, win);
    EQUAL(handled, MPI_ERR_RMA_RANGE);
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    EQUAL(handled, MPI_ERR_OTHER);
}

static void labels(MPI_Win win, int flavor) {
    int key, flag, length, *value;
    char text[MPI_MAX_OBJECT_NAME];
    MPI_Info info;
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &value, &flag);
    EQUAL(*value, flavor);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, &key, NULL);
    MPI_Win_set_attr(win, key, &key);
    MPI_Win_get_attr(win, key, &value, &flag);
    EQUAL(value, &key);
    deleted = 0;
    MPI_Win_delete_attr(win, key);
    EQUAL(deleted, 1);
    MPI_Win_free_keyval(&key);
    MPI_Win_set_name(win, "grid");
    MPI_Win_get_name(win, text, &length);
    EQUAL_TEXT(text, "grid");
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, "accumulate_ordering", &(int){sizeof text}, text, &flag);
    EQUAL_TEXT(text, "none");
    MPI_Info_free(&info);
}

static void empty_part_apart(void) {
    MPI_Info info;
    MPI_Win win;
    void *base;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(rank % 2, 1, info, MPI_COMM_WORLD, &base, &win);
    EQUAL(base != NULL, rank % 2);
    MPI_Win_free(&win), MPI_Info_free(&info);
}

/* A type of one block that does not start at 0, on both sides; and an operand that is also the result. */
static void offsets(MPI_Win win, long *mine, MPI_Aint there) {
    long out[N] = {0}, in[N] = {0};
    MPI_Datatype row;
    MPI_Type_create_subarray(2, (int[]){N / 2, 2}, (int[]){1, 2}, (int[]){2, 0}, MPI_ORDER_C, MPI_LONG, &row);
    MPI_Type_commit(&row);
    memset(mine, 0, N * sizeof *mine);
    out[4] = out[5] = 7;
    MPI_Win_fence(0, win);
    MPI_Put(out, 1, row, next, there, 1, row, win);
    MPI_Win_fence(0, win);
    CHECK(mine[0] == 0 && mine[4] == 7 && mine[5] == 7);
    MPI_Get(in, 1, row, next, there, 1, row, win);
    MPI_Win_fence(0, win);
    CHECK(in[4] == 7 && in[5] == 7);
    long both = 3;
    MPI_Fetch_and_op(&both, &both, MPI_LONG, next, there + 4 * sizeof(long), MPI_PROD, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK(both == 7 && mine[4] == 21);
    MPI_Type_free(&row);
}

static void too_large(void) {
    MPI_Aint size = (MPI_Aint)1 << 44;
    void *trial = malloc(size); /* a system may be set to promise any amount */
    return_errors();
    if (!trial) FAILS(MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &trial, &(MPI_Win){0}), MPI_ERR_NO_MEM);
}

int main(void) {
    start();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int flavor = MPI_WIN_FLAVOR_CREATE; flavor <= MPI_WIN_FLAVOR_SHARED; flavor++) {
        long own[N], *mine = own, *first;
        MPI_Aint there = 0, bytes;
        MPI_Win win;
        if (flavor == MPI_WIN_FLAVOR_CREATE) MPI_Win_create(own, sizeof own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        if (flavor == MPI_WIN_FLAVOR_ALLOCATE) MPI_Win_allocate_c(sizeof own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &win);
        if (flavor == MPI_WIN_FLAVOR_SHARED) {
            MPI_Win_allocate_shared(sizeof own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &win);
            MPI_Win_shared_query(win, 0, &bytes, &(int){0}, &first);
            CHECK(bytes == sizeof own && first + rank * N == mine);
        }
        if (flavor == MPI_WIN_FLAVOR_DYNAMIC) {
            MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
            MPI_Win_attach(win, own, sizeof own);
            MPI_Get_address(own, &there);
            MPI_Sendrecv_replace(&there, 1, MPI_AINT, previous, 0, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        offsets(win, mine, there);
        active(win, mine, there);
        MPI_Barrier(MPI_COMM_WORLD);
        passive(win, there);
        refusals(win, there);
        labels(win, flavor);
        MPI_Barrier(MPI_COMM_WORLD);
        FAILS(MPI_Win_detach(win, own), flavor == MPI_WIN_FLAVOR_DYNAMIC ? MPI_SUCCESS : MPI_ERR_RMA_FLAVOR);
        MPI_Win_free(&win);
        EQUAL(win, MPI_WIN_NULL);
    }
    empty_part_apart();
    too_large();
    return finish();
}
