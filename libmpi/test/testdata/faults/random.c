/* A job whose ranks are killed at moments that a seed picks: in start-up, in any kind of call, in
 * agreement and in shrinking. A call that succeeds must have the right data, one that fails must leave
 * its buffer alone afterwards, and all survivors must see the same agreements. Each prints "survived".
 *
 * Arguments: the seed, and a folder for a file. */
#include <signal.h>
#include <stdint.h>
#include <time.h>

#include "check.h"

enum { ROUNDS = 40, MOST = 150000, POISON = -77 };

static int out[MOST], in[MOST];
static char path[4096];

static uint32_t mix(uint32_t a, uint32_t b) {
    uint64_t x = ((uint64_t)a << 32 | b) * 0x9e3779b97f4a7c15u;
    return (uint32_t)((x ^ x >> 29) * 0xbf58476d1ce4e5b9u >> 33);
}

/* The moments at which a victim starts the timer that kills it. */
enum moment { NEVER, AT_START, IN_CALL, IN_AGREEMENT, IN_SHRINK, IN_SECOND_SHRINK, MOMENTS };
static enum moment fate;
static int last_round;
static long delay;

static void arm(enum moment now, int round) {
    static int armed;
    if (armed || fate != now || round < last_round) return;
    timer_t timer;
    armed = 1;
    CHECK(!timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay}, NULL));
}

/* Up to half the ranks are victims, in a run that starts anywhere. */
static void choose_fate(uint32_t seed) {
    rank = atoi(getenv("OMPI_COMM_WORLD_RANK"));
    size = atoi(getenv("OMPI_COMM_WORLD_SIZE"));
    if ((rank + mix(seed, 1)) % size > mix(seed, 2) % (size / 2)) return;
    uint32_t own = mix(seed, 100 + rank);
    fate = AT_START + own % (MOMENTS - AT_START);
    last_round = fate == IN_CALL || fate == IN_AGREEMENT ? mix(own, 1) % ROUNDS : 0;
    delay = 1 + mix(own, 2) % (fate == AT_START ? 30000000 : fate == IN_CALL ? 1000000 : 100000);
}

static int value(int from, int i) { return from * 1000 + i % 997; }

/* A round's communicator, this rank's place in it, and the length of its data. */
static MPI_Comm comm;
static int me, ranks, count;

#define TRY(call)                                                                              \
    do {                                                                                       \
        int class_ = class_of(call);                                                           \
        if (class_ == MPIX_ERR_PROC_FAILED || class_ == MPIX_ERR_REVOKED) return class_;       \
        if (class_) {                                                                          \
            char text_[MPI_MAX_ERROR_STRING];                                                  \
            MPI_Error_string(class_, text_, &(int){0});                                        \
            FAIL("%s: %s", #call, text_);                                                      \
        }                                                                                      \
    } while (0)

static void check_from(int from, int *data, int n) {
    for (int i = 0; i < n; i++) EQUAL(data[i], value(from, i));
}

static int sum_on(MPI_Comm c, int n, int nonblocking) {
    int members;
    MPI_Request request;
    MPI_Comm_size(c, &members);
    for (int i = 0; i < n; i++) out[i] = i % 997;
    TRY(nonblocking ? MPI_Iallreduce(out, in, n, MPI_INT, MPI_SUM, c, &request) : MPI_Allreduce(out, in, n, MPI_INT, MPI_SUM, c));
    if (nonblocking) TRY(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < n; i++) EQUAL(in[i], members * (i % 997));
    return 0;
}

static int allreduce(void) { return sum_on(comm, count, 0); }
static int iallreduce(void) { return sum_on(comm, count, 1); }

static int short_allreduces(void) {
    for (int i = 0; i < 24; i++) TRY(sum_on(comm, 1 + i % 4, 0));
    return 0;
}

/* Short nonblocking and persistent calls, once they have mailboxes, are deferred to their wait. */
static int short_requests(void) {
    MPI_Request plan;
    int failed = 0;
    for (int i = 0; i < 24; i++) TRY(sum_on(comm, 2, 1));
    TRY(MPI_Allreduce_init(out, in, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &plan));
    for (int i = 0; i < 24 && !failed; i++) {
        out[0] = i;
        failed = MPI_Start(&plan);
        if (!failed) failed = MPI_Wait(&plan, MPI_STATUS_IGNORE);
        if (!failed) EQUAL(in[0], ranks * i);
    }
    EQUAL(MPI_Request_free(&plan), MPI_SUCCESS);
    TRY(failed);
    return 0;
}

/* An array that is too long to be read after each message. The first messages are empty. */
static int many_requests(void) {
    enum { N = 100 };
    MPI_Request r[2 * N];
    MPI_Status statuses[2 * N];
    int left = (me + ranks - 1) % ranks, indices[2 * N], done = 0, failed = 0;
    for (int i = 0; i < N; i++) {
        out[i] = value(me, i);
        EQUAL(MPI_Irecv(in + i, 1, MPI_INT, left, i, comm, &r[i]), MPI_SUCCESS);
    }
    for (int i = 0; i < N; i++) EQUAL(MPI_Isend(out + i, i >= 10, MPI_INT, (me + 1) % ranks, i, comm, &r[N + i]), MPI_SUCCESS);
    while (done != MPI_UNDEFINED) {
        int class = class_of(MPI_Waitsome(2 * N, r, &done, indices, statuses));
        CHECK(!class || class == MPI_ERR_IN_STATUS);
        for (int i = 0; class && i < done; i++) failed = failed ?: statuses[i].MPI_ERROR;
        if (failed) MPIX_Comm_revoke(comm);
    }
    TRY(failed);
    for (int i = 10; i < N; i++) EQUAL(in[i], value(left, i));
    return 0;
}

static int ring(void) {
    int left = (me + ranks - 1) % ranks;
    TRY(MPI_Sendrecv(out, count, MPI_INT, (me + 1) % ranks, 0, in, count, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE));
    check_from(left, in, count);
    return 0;
}

static int bcast(void) {
    int root = count % ranks;
    TRY(MPI_Bcast(me == root ? out : in, count, MPI_INT, root, comm));
    if (me != root) check_from(root, in, count);
    return 0;
}

static int allgather(void) {
    int each = count / ranks + 1;
    TRY(MPI_Allgather(out, each, MPI_INT, in, each, MPI_INT, comm));
    for (int from = 0; from < ranks; from++) check_from(from, in + from * each, each);
    return 0;
}

/* Many writers keep rank 0's shared queue busy. */
static int wildcards(void) {
    int n = count % 3000 + 1;
    MPI_Status status;
    for (int i = 0; me != 0 && i < 10; i++) TRY(MPI_Send(out, n, MPI_INT, 0, 1, comm));
    for (int i = 0; me == 0 && i < 10 * (ranks - 1); i++) {
        TRY(MPI_Recv(in, n, MPI_INT, MPI_ANY_SOURCE, 1, comm, &status));
        check_from(status.MPI_SOURCE, in, n);
    }
    return 0;
}

/* A constructor may fail on only some ranks. Those revoke the parent, but only a member can revoke the child. */
static int use_child(int made, MPI_Comm child, int (*use)(MPI_Comm)) {
    int all = !made;
    if (made) MPIX_Comm_revoke(comm);
    int agreed = MPIX_Comm_agree(comm, &all), result = all && !agreed ? use(child) : MPIX_ERR_REVOKED;
    if (!made && result) EQUAL(MPIX_Comm_revoke(child), MPI_SUCCESS);
    if (!made) EQUAL(MPI_Comm_free(&child), MPI_SUCCESS);
    TRY(made);
    return result;
}

static int sum_briefly(MPI_Comm c) { return sum_on(c, 10, 0); }

static int split(void) {
    MPI_Comm child;
    int made = MPI_Comm_split(comm, me % 2, me, &child);
    return use_child(made, child, sum_briefly);
}

static int create_group(void) {
    MPI_Comm child;
    MPI_Group all;
    MPI_Comm_group(comm, &all);
    int made = MPI_Comm_create_group(comm, all, 0, &child);
    MPI_Group_free(&all);
    return use_child(made, child, sum_briefly);
}

static int barrier(MPI_Comm c) { return MPI_Barrier(c); }

static int join_halves(MPI_Comm half) {
    MPI_Comm inter;
    int made = MPI_Intercomm_create(half, 0, comm, 1 - me % 2, 0, &inter);
    if (made) MPIX_Comm_revoke(half);
    return use_child(made, inter, barrier);
}

static int intercomm(void) {
    MPI_Comm half;
    if (ranks < 2) return 0;
    int made = MPI_Comm_split(comm, me % 2, me, &half);
    return use_child(made, half, join_halves);
}

static int use_window(MPI_Win win, int n) {
    int right = (me + 1) % ranks, one = 1;
    TRY(MPI_Win_fence(0, win));
    TRY(MPI_Put(out, n, MPI_INT, right, 0, n, MPI_INT, win));
    TRY(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    for (int i = 0; i < 5; i++) {
        TRY(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
        int added = MPI_Accumulate(&one, 1, MPI_INT, 0, n, 1, MPI_INT, MPI_SUM, win), unlocked = MPI_Win_unlock(0, win);
        TRY(added);
        TRY(unlocked);
    }
    TRY(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
    int got = MPI_Get(in, n, MPI_INT, right, 0, n, MPI_INT, win), unlocked = MPI_Win_unlock(right, win);
    TRY(got);
    TRY(unlocked);
    check_from(me, in, n);
    return 0;
}

static int window(void) {
    static int memory[MOST + 1];
    MPI_Win win;
    MPI_Aint bytes = (count + 1) * sizeof(int);
    TRY(count % 2 ? MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, comm, &(int *){0}, &win)
                  : MPI_Win_create(memory, bytes, sizeof(int), MPI_INFO_NULL, comm, &win));
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    int used = use_window(win, count), freed = MPI_Win_free(&win);
    CHECK(win == MPI_WIN_NULL);
    TRY(used);
    TRY(freed);
    return 0;
}

static int use_file(MPI_File f, int n) {
    int right = (me + 1) % ranks;
    TRY(MPI_File_write_ordered(f, out, n, MPI_INT, MPI_STATUS_IGNORE));
    TRY(MPI_File_set_atomicity(f, 1));
    TRY(MPI_File_read_at_all(f, right * n * sizeof(int), in, n, MPI_INT, MPI_STATUS_IGNORE));
    check_from(right, in, n);
    TRY(MPI_File_read_shared(f, in, 1, MPI_INT, MPI_STATUS_IGNORE));
    return 0;
}

static int file(void) {
    MPI_File f;
    char name[sizeof path + 16];
    snprintf(name, sizeof name, "%s.%d", path, ranks); /* the others may still be writing that of a larger job */
    TRY(MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &f));
    int used = use_file(f, count % 2000 + 1), closed = MPI_File_close(&f);
    CHECK(f == MPI_FILE_NULL);
    TRY(used);
    TRY(closed);
    return 0;
}

static uint32_t history; /* of all that has been agreed */

static int same_history(void) {
    uint32_t both[] = {history, ~history};
    TRY(MPI_Allreduce(MPI_IN_PLACE, both, 2, MPI_UINT32_T, MPI_MAX, comm));
    CHECK(both[0] == history && both[1] == ~history);
    return 0;
}

/* On one host, most of these go through mailboxes. */
static int agreements(void) {
    for (int i = 0; i < 60; i++) {
        MPI_Request request;
        int flag = ~(1 << me | (i % ranks == me) << (20 + i % 8)), code = i % 5 ? MPIX_Comm_agree(comm, &flag) : MPIX_Comm_iagree(comm, &flag, &request);
        if (i % 5 == 0 && !code) code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        history = mix(history + class_of(code), flag);
        TRY(code);
        EQUAL(~flag, ((1 << ranks) - 1) | 1 << (20 + i % 8));
    }
    return 0;
}

static int (*const calls[])(void) = {
    allreduce, iallreduce, short_allreduces, short_requests, many_requests, ring, bcast, allgather, wildcards,
    split, create_group, intercomm, window, file, same_history, agreements, agreements};

static void shrink(MPI_Comm old, enum moment moment) {
    MPI_Request request;
    arm(moment, 0);
    if (history % 2) {
        EQUAL(MPIX_Comm_shrink(old, &comm), MPI_SUCCESS);
    } else {
        EQUAL(MPIX_Comm_ishrink(old, &comm, &request), MPI_SUCCESS);
        EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    }
    if (old != MPI_COMM_WORLD) EQUAL(MPI_Comm_free(&old), MPI_SUCCESS);
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &ranks);
    history = mix(history, ranks);
}

/* Reports whether all ranks have finished a round. */
static int play(uint32_t choice, int round) {
    count = 1 + mix(choice, 1) % (choice % 3 ? 300 : MOST - 100);
    for (int i = 0; i <= count; i++) out[i] = value(me, i);
    arm(IN_CALL, round);
    int failed = round == ROUNDS ? same_history() : calls[mix(choice, 2) % (sizeof calls / sizeof *calls)]();
    for (int i = 0; i < count; i++) out[i] = in[i] = POISON;
    if (failed) EQUAL(MPIX_Comm_revoke(comm), MPI_SUCCESS);
    arm(IN_AGREEMENT, round);
    int flag = ~((failed != 0) | 2 << me), class = class_of(MPIX_Comm_agree(comm, &flag));
    CHECK(class == MPIX_ERR_PROC_FAILED || (!class && (~flag | 1) == (2 << ranks) - 1));
    history = mix(history + class, flag);
    if (class || !(flag & 1)) shrink(comm, IN_SECOND_SHRINK);
    for (int i = 0; i < count; i++) EQUAL(in[i], POISON);
    return !class && flag & 1;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    uint32_t seed = atoi(argv[1]);
    snprintf(path, sizeof path, "%s/file", argv[2]);
    choose_fate(seed);
    arm(AT_START, 0);
    start();
    return_errors();
    shrink(MPI_COMM_WORLD, IN_SHRINK);
    for (int round = 0, failures = 0; round <= ROUNDS;) {
        if (play(mix(seed, 1000 + round), round)) round++;
        else CHECK(++failures <= size); /* each has a loss of its own */
    }
    if (fate != NEVER) raise(SIGKILL); /* while the others finalize */
    EQUAL(MPI_Finalize(), MPI_SUCCESS);
    puts("survived");
    return 0;
}
