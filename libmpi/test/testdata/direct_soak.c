/* Short calls of every kind in a seeded order, while a thread keeps the core's collector busy. Pauses and
 * lengths make calls pass between the direct and the general path at every stage.
 * usage: direct_soak [ROUNDS [SEED]]
 * ranks: 1 2 3
 * mca: mpi_yield_when_idle=0 btl_sm_fbox_max=0 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "check.h"

enum { MOST = 24, LONGEST = 40000, TAGS = 3, MOST_RANKS = 8, WORDS = 1500 };

/* Every rank draws the same numbers from shared, and others from own. */
static unsigned shared, own;
static int draw(unsigned *state, int below) { return rand_r(state) % below; }
static void maybe_pause(void) {
    if (draw(&own, 200) == 0) usleep(100);
}

static struct message {
    int from, to, tag, length;
    bool received;
} plan[MOST];
static int planned, round_number;
static MPI_Comm comm;
static unsigned char out[MOST][LONGEST], in[MOST][LONGEST + 1];

static unsigned char pattern(int index, int at) { return at ? round_number + 7 * index + at : index; }

static void make_plan(void) {
    static const int lengths[] = {8, 8, 32, 40, 1024, 1100, 8000, LONGEST};
    int longest = lengths[draw(&shared, 8)];
    planned = 1 + draw(&shared, MOST);
    for (int i = 0; i < planned; i++) {
        int from = draw(&shared, size), to = draw(&shared, size), tag = draw(&shared, TAGS);
        plan[i] = (struct message){from, to, tag, 1 + draw(&shared, longest), false};
    }
}

/* The model: a receive gets the first message from its sender that it matches. */
static int next_from(int from, int tag) {
    for (int i = 0; i < planned; i++)
        if (!plan[i].received && plan[i].to == rank && plan[i].from == from && (tag == MPI_ANY_TAG || plan[i].tag == tag)) return i;
    return -1;
}

static void check_status(int index, const MPI_Status *status) {
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    EQUAL(status->MPI_SOURCE, plan[index].from);
    EQUAL(status->MPI_TAG, plan[index].tag);
    EQUAL(count, plan[index].length);
}

static void check_data(int index, const unsigned char *data) {
    for (int at = 0; at < plan[index].length; at++) EQUAL(data[at], pattern(index, at));
    EQUAL(data[plan[index].length], 0xee);
}

/* Message i has its receive at 2i and its send at 2i + 1. The other requests are null. */
static MPI_Request requests[2 * MOST];
static MPI_Status statuses[2 * MOST];
static bool started[MOST]; /* its receive has a request */

static void send_all(void) {
    for (int i = 0; i < planned; i++) {
        if (plan[i].from != rank) continue;
        for (int at = 0; at < plan[i].length; at++) out[i][at] = pattern(i, at);
        maybe_pause();
#define SEND out[i], plan[i].length, MPI_BYTE, plan[i].to, plan[i].tag, comm
        switch (draw(&own, 12)) {
        case 11: MPI_Bsend(SEND); break;
        case 10: MPI_Ibsend(SEND, &requests[2 * i + 1]); break;
        case 9: MPI_Bsend_init(SEND, &requests[2 * i + 1]), MPI_Start(&requests[2 * i + 1]); break;
        case 8: MPI_Ssend_init(SEND, &requests[2 * i + 1]), MPI_Start(&requests[2 * i + 1]); break;
        case 0: MPI_Issend(SEND, &requests[2 * i + 1]); break;
        case 1: MPI_Send_init(SEND, &requests[2 * i + 1]), MPI_Start(&requests[2 * i + 1]); break;
        case 2:
        case 3:
            if (plan[i].length <= 1024) {
                MPI_Send(SEND);
                break;
            } /* fall through */
        default: MPI_Isend(SEND, &requests[2 * i + 1]);
        }
    }
}

static void receive_from_anyone(int tag) {
    static unsigned char data[LONGEST + 1];
    MPI_Status status;
    memset(data, 0xee, sizeof data);
    MPI_Recv(data, LONGEST, MPI_BYTE, MPI_ANY_SOURCE, tag, comm, &status);
    int i = next_from(status.MPI_SOURCE, tag);
    CHECK(i >= 0);
    plan[i].received = true;
    check_status(i, &status);
    check_data(i, data);
}

static void receive_all(bool may_block) {
    for (;;) {
        int left[MOST], count = 0, found = 0;
        for (int i = 0; i < planned; i++)
            if (plan[i].to == rank && !plan[i].received) left[count++] = i;
        if (count == 0) return;
        int some = left[draw(&own, count)], from = plan[some].from, tag = draw(&own, 3) ? plan[some].tag : MPI_ANY_TAG;
        int i = next_from(from, tag), room = draw(&own, 2) ? LONGEST : plan[i].length, form = draw(&own, may_block ? 10 : 4);
        maybe_pause();
        if (form == 7) {
            receive_from_anyone(tag);
            continue;
        }
        plan[i].received = true;
        memset(in[i], 0xee, plan[i].length + 1);
#define RECEIVE in[i], room, MPI_BYTE, from, tag, comm
        if (form == 0) MPI_Recv_init(RECEIVE, &requests[2 * i]), MPI_Startall(1, &requests[2 * i]);
        else if (form < 4) MPI_Irecv(RECEIVE, &requests[2 * i]);
        started[i] = form < 4;
        if (form < 4) continue;
        if (form == 4) MPI_Probe(from, tag, comm, &statuses[2 * i]);
        while (form == 5 && !found) MPI_Iprobe(from, tag, comm, &found, &statuses[2 * i]);
        MPI_Message message;
        if (form == 8) MPI_Mprobe(from, tag, comm, &message, &statuses[2 * i]);
        while (form == 9 && !found) MPI_Improbe(from, tag, comm, &found, &message, &statuses[2 * i]);
        if (form != 6) check_status(i, &statuses[2 * i]);
        if (form < 8) MPI_Recv(RECEIVE, &statuses[2 * i]);
        else if (draw(&own, 2)) MPI_Mrecv(in[i], room, MPI_BYTE, &message, &statuses[2 * i]);
        else MPI_Imrecv(in[i], room, MPI_BYTE, &message, &requests[2 * i]), MPI_Wait(&requests[2 * i], &statuses[2 * i]);
        check_status(i, &statuses[2 * i]);
        check_data(i, in[i]);
    }
}

static void complete_all(void) {
    MPI_Status some[2 * MOST];
    int count = 2 * planned, form = draw(&own, 8), done = 0, index = 0, indices[2 * MOST];
    if (form == 0) MPI_Waitall(count, requests, statuses);
    while (form == 1 && !done) MPI_Testall(count, requests, &done, statuses);
    for (int i = 0; form == 2 && i < count; i++) MPI_Wait(&requests[i], &statuses[i]);
    for (int i = 0; form == 3 && i < count; i += done) MPI_Test(&requests[i], &done, &statuses[i]);
    while ((form == 4 || form == 5) && (!done || index != MPI_UNDEFINED)) {
        done = 1;
        if (form == 4) MPI_Waitany(count, requests, &index, some);
        else MPI_Testany(count, requests, &index, &done, some);
        if (index != MPI_UNDEFINED) statuses[index] = some[0];
    }
    while (form > 5 && done != MPI_UNDEFINED) {
        (form == 6 ? MPI_Waitsome : MPI_Testsome)(count, requests, &done, indices, some);
        for (int i = 0; i < done; i++) statuses[indices[i]] = some[i];
    }
    for (int i = 0; i < count; i++) {
        if (started[i / 2]) check_status(i / 2, &statuses[i]), check_data(i / 2, in[i / 2]);
        if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&requests[i]);
        started[i / 2] = false;
    }
}

static void messages(void) {
    make_plan();
    bool receives_first = draw(&own, 2);
    if (receives_first) receive_all(false);
    send_all();
    if (!receives_first) receive_all(true);
    complete_all();
    MPI_Barrier(comm);
}

/* A message that goes from rank to rank in blocking calls, of which either may come first. */
static void relay(void) {
    int length = 1 + draw(&shared, draw(&shared, 2) ? 100 : LONGEST), synchronous = draw(&shared, 2), count;
    MPI_Status status;
    for (int at = 0; at < length; at++) in[0][at] = rank == 0 ? pattern(0, at) : 0;
    in[0][length] = 0xee;
    plan[0].length = length;
    maybe_pause();
    MPI_Recv(in[0], draw(&own, 2) ? LONGEST : length, MPI_BYTE, rank > 0 ? rank - 1 : MPI_PROC_NULL, 0, comm, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    EQUAL(count, rank > 0 ? length : 0);
    (synchronous ? MPI_Ssend : MPI_Send)(in[0], length, MPI_BYTE, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, comm);
    maybe_pause();
    MPI_Sendrecv_replace(in[0], length, MPI_BYTE, (rank + 1) % size, 1, (rank + size - 1) % size, 1, comm, &status);
    EQUAL(status.MPI_TAG, 1);
    check_data(0, in[0]);
}

static long value(int of, int at) { return 1000L * round_number + 100 * of + at; }

/* Each rank sends every other word to the next, which stores them in every third. A type is freed as early as it may be. */
static void strided(void) {
    static long x[2 * LONGEST / 8], y[3 * LONGEST / 8];
    int n = 1 + draw(&shared, draw(&shared, 2) ? 8 : 400), room = n + draw(&own, 2), form = draw(&own, 5), count;
    int next = (rank + 1) % size, before = (rank + size - 1) % size;
    for (int at = 0; at < room; at++) x[2 * at] = value(rank, at), y[3 * at] = y[3 * at + 1] = -1;
    MPI_Datatype sent, stored;
    MPI_Type_vector(n, 1, 2, MPI_LONG, &sent), MPI_Type_commit(&sent);
    MPI_Type_vector(room, 1, 3, MPI_LONG, &stored), MPI_Type_commit(&stored);
    maybe_pause();
#define OUT x, 1, sent, next, TAGS
#define IN y, 1, stored, before, TAGS, comm
    switch (form) {
    case 0: MPI_Sendrecv(OUT, IN, statuses); break;
    case 1: MPI_Bsend(OUT, comm), MPI_Recv(IN, statuses); break;
    case 2: MPI_Irecv(IN, requests), MPI_Send(OUT, comm); break;
    case 3: MPI_Issend(OUT, comm, requests + 1), MPI_Irecv(IN, requests); break;
    default: MPI_Recv_init(IN, requests), MPI_Send_init(OUT, comm, requests + 1), MPI_Startall(2, requests);
    }
    MPI_Type_free(&sent), MPI_Type_free(&stored);
    if (form > 1) MPI_Waitall(2, requests, statuses);
    if (form == 4) MPI_Request_free(requests), MPI_Request_free(requests + 1);
    MPI_Get_count(statuses, MPI_LONG, &count);
    EQUAL(count, n);
    for (int at = 0; at < room; at++) {
        EQUAL(y[3 * at], at < n ? value(before, at) : -1);
        EQUAL(y[3 * at + 1], -1);
    }
}

/* Completes a nonblocking collective call, after one of the things that may end its time as the deferred operation. */
static void await(MPI_Request *request) {
    int done = 0, other = draw(&shared, 8), index;
    MPI_Request both[2] = {*request, MPI_REQUEST_NULL};
    if (other == 0) MPI_Ibarrier(comm, &both[1]);
    if (other == 1) MPI_Barrier(comm);
    if (other == 2) MPI_Sendrecv(NULL, 0, MPI_INT, (rank + 1) % size, TAGS, NULL, 0, MPI_INT, (rank + size - 1) % size, TAGS, comm, statuses);
    if (draw(&own, 2000) == 0) usleep(5000);
    switch (draw(&own, 5)) {
    case 0: MPI_Wait(&both[0], statuses); break;
    case 1: MPI_Waitany(2, both, &index, statuses); break;
    case 2:
        while (!done) MPI_Test(&both[0], &done, statuses);
    }
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    *request = both[0];
}

/* Makes a call in its blocking, nonblocking or persistent form. One that is not in place may be started often enough to get mailboxes. */
#define IN_ANY_FORM(Name, name, starts, ...)                                         \
    do {                                                                             \
        MPI_Request request;                                                         \
        int how = draw(&shared, 5);                                                  \
        if (how < 2) MPI_##Name(__VA_ARGS__, comm);                                  \
        else if (how < 4) MPI_I##name(__VA_ARGS__, comm, &request), await(&request); \
        else {                                                                       \
            MPI_##Name##_init(__VA_ARGS__, comm, MPI_INFO_NULL, &request);           \
            for (int i = 0; i < (starts); i++) MPI_Start(&request), await(&request); \
            MPI_Request_free(&request);                                              \
        }                                                                            \
    } while (0)

static void collective(void) {
    static const int counts[] = {0, 1, 1, 1, 9, 9, 40, WORDS};
    int form = draw(&shared, 11), n = counts[draw(&shared, 8)], root = draw(&shared, size), before = (rank + size - 1) % size;
    static long x[MOST_RANKS * WORDS], y[MOST_RANKS * WORDS];
    struct {
        double value;
        int index;
    } mine = {rank == root, rank}, best;
    for (int at = 0; at < size * n; at++) x[at] = y[at] = value(rank, at);
    maybe_pause();
#define EXPECT(count, want) for (int at = 0; at < (count); at++) EQUAL(y[at], want)
#define BLOCKS x, n, MPI_LONG, y, n, MPI_LONG
    switch (form) {
    case 0: IN_ANY_FORM(Allreduce, allreduce, 40, x, y, n, MPI_LONG, MPI_SUM); EXPECT(n, size * value(0, at) + 50 * size * (size - 1)); break;
    case 1: IN_ANY_FORM(Allreduce, allreduce, 1, MPI_IN_PLACE, y, n, MPI_LONG, MPI_MAX); EXPECT(n, value(size - 1, at)); break;
    case 2: IN_ANY_FORM(Bcast, bcast, 2, y, n, MPI_LONG, root); EXPECT(n, value(root, at)); break;
    case 3: IN_ANY_FORM(Reduce, reduce, 2, x, y, n, MPI_LONG, MPI_MIN, root); EXPECT(n, value(rank == root ? 0 : rank, at)); break;
    case 4: IN_ANY_FORM(Allgather, allgather, 2, BLOCKS); EXPECT(size * n, value(at / n, at % n)); break;
    case 5: IN_ANY_FORM(Alltoall, alltoall, 2, BLOCKS); EXPECT(size * n, value(at / n, rank * n + at % n)); break;
    case 6: IN_ANY_FORM(Gather, gather, 2, BLOCKS, root); EXPECT(rank == root ? size * n : 0, value(at / n, at % n)); break;
    case 7: IN_ANY_FORM(Scatter, scatter, 2, BLOCKS, root); EXPECT(n, value(root, rank * n + at)); break;
    case 8: IN_ANY_FORM(Scan, scan, 2, x, y, n, MPI_LONG, MPI_SUM); EXPECT(n, (rank + 1) * value(0, at) + 50 * rank * (rank + 1)); break;
    case 9: IN_ANY_FORM(Allreduce, allreduce, 2, &mine, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC); EQUAL(best.index, root); break;
    default:
        MPI_Sendrecv_replace(y, n, MPI_LONG, (rank + 1) % size, TAGS, before, TAGS, comm, MPI_STATUS_IGNORE);
        EXPECT(n, value(before, at));
    }
}

/* A call outlives its communicator. */
static void replace_communicator(void) {
    MPI_Request request;
    int sum = 1;
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &request), MPI_Wait(&request, statuses);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &request), MPI_Wait(&request, statuses);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
    MPI_Comm_free(&comm), MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Wait(&request, statuses);
    EQUAL(sum, size * size * size);
}

/* Rank 0 stays out of MPI until all others have passed a barrier that it has only begun. */
static void progress_in_background(volatile long *passed, MPI_Win window) {
    MPI_Request request;
    long one = 1;
    if (rank != 0) usleep(200);
    MPI_Ibarrier(comm, &request);
    while (rank == 0 && *passed % size != size - 1) usleep(100);
    MPI_Wait(&request, statuses);
    MPI_Accumulate(&one, 1, MPI_LONG, 0, 1 + size, 1, MPI_LONG, MPI_SUM, window), MPI_Win_flush(0, window);
}

/* Of many receives, a test finds just those whose messages have been sent. */
static void many_requests(void) {
    enum { MANY = 100 };
    MPI_Request many[MANY];
    int first = draw(&own, MANY / 2), second = MANY / 2 + draw(&own, MANY / 2), found, done, indices[MANY];
    for (int tag = 0; tag < MANY; tag++) MPI_Irecv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, &many[tag]);
    MPI_Testany(MANY, many, &found, &done, statuses);
    EQUAL(done, 0);
    MPI_Send(NULL, 0, MPI_INT, 0, second, MPI_COMM_SELF), MPI_Ssend(NULL, 0, MPI_INT, 0, first, MPI_COMM_SELF);
    MPI_Waitsome(MANY, many, &found, indices, MPI_STATUSES_IGNORE);
    CHECK(found == 2 && indices[0] == first && indices[1] == second);
    for (int tag = 0; tag < MANY; tag++)
        if (many[tag] != MPI_REQUEST_NULL) MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF);
    MPI_Waitall(MANY, many, MPI_STATUSES_IGNORE);
}

/* Each rank adds 3 to the counter on rank 0, in three ways, and has one more word there to itself. */
static void one_sided(MPI_Win window) {
    long one = 1, seen, before, put = value(rank, 0), got;
    MPI_Accumulate(&one, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window);
    MPI_Fetch_and_op(&one, &seen, MPI_LONG, 0, 0, MPI_SUM, window);
    MPI_Put(&put, 1, MPI_LONG, 0, 1 + rank, 1, MPI_LONG, window);
    MPI_Win_flush(0, window);
    do {
        before = seen;
        long after = before + 1;
        MPI_Compare_and_swap(&after, &before, &seen, MPI_LONG, 0, 0, window);
        MPI_Win_flush_local(0, window);
    } while (seen != before);
    MPI_Get(&got, 1, MPI_LONG, 0, 1 + rank, 1, MPI_LONG, window);
    MPI_Win_flush_all(window);
    EQUAL(got, put);
}

static atomic_bool finished;
static atomic_long garbage_due; /* it grows with the rounds, lest the collector starve them on a busy machine */

/* Its calls allocate, and take no lock that the other thread's need. */
static void *make_garbage(void *unused) {
    char text[1000] = {0};
    memset(text, 'x', sizeof text - 1);
    for (long i = 0; !finished; i++) {
        while (i >= garbage_due && !finished) usleep(500);
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "key", text);
        MPI_Info_free(&info);
    }
    return unused;
}

int main(int argc, char **argv) {
    setenv("GOGC", "1", 1);
    start_threads(MPI_THREAD_MULTIPLE);
    CHECK(size <= MOST_RANKS);
    int rounds = argc > 1 ? atoi(argv[1]) : 600;
    shared = argc > 2 ? atoi(argv[2]) : 1;
    own = shared + 1 + rank;
    for (int i = 0; i < 2 * MOST; i++) requests[i] = MPI_REQUEST_NULL;
    pthread_t collector;
    pthread_create(&collector, NULL, make_garbage, NULL);
    long *words;
    MPI_Win window;
    MPI_Win_allocate((2 + size) * sizeof *words, sizeof *words, MPI_INFO_NULL, MPI_COMM_WORLD, &words, &window);
    words[0] = words[1 + size] = 0;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Win_lock_all(0, window);

    for (round_number = 0; round_number < rounds; round_number++) {
        if (draw(&shared, 150) == 0) replace_communicator();
        if (draw(&shared, 30) == 0) progress_in_background(words + 1 + size, window), many_requests();
        garbage_due += 80;
        messages();
        relay();
        strided();
        for (int i = 0; i < 4; i++) collective();
        one_sided(window);
        MPI_Barrier(comm);
    }

    long total;
    MPI_Get_accumulate(NULL, 0, MPI_LONG, &total, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_NO_OP, window);
    MPI_Win_unlock_all(window);
    EQUAL(total, 3L * size * rounds);
    finished = true;
    pthread_join(collector, NULL);
    MPI_Win_free(&window);
    MPI_Comm_free(&comm);
    return finish();
}
