/* Each case is a faulty program and, unless `faulty` is set, its corrected twin. check_test.go
 * describes the comments. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, faulty;
static int a[12], b[12];

// case kind: 3
// > Ranks are in different collective calls on one communicator:
// >   ranks 0, 2: MPI_Barrier at @barrier is called
// >   rank 1: MPI_Bcast at @bcast is called
static void kind(void) {
    if (faulty && rank == 1)
        MPI_Bcast(a, 1, MPI_INT, 1, WORLD); // @bcast
    else
        MPI_Barrier(WORLD); // @barrier
}

// case order: 2
// > Ranks are in different collective calls on one communicator:
// >   rank 0: MPI_Ibcast at @ibcast is called
// >   rank 1: MPI_Ibarrier at @early is called
static void order(void) {
    MPI_Request r[2];
    if (faulty && rank == 1) MPI_Ibarrier(WORLD, &r[1]); // @early
    MPI_Ibcast(a, 1, MPI_INT, 0, WORLD, &r[0]);          // @ibcast
    if (!faulty || rank == 0) MPI_Ibarrier(WORLD, &r[1]);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
}

// case constructor: 2
// > Ranks are in different collective calls on one communicator:
// >   rank 0: MPI_Comm_dup at @dup is called
// >   rank 1: MPI_Allreduce at @instead is called
static void constructor(void) {
    MPI_Comm copy;
    if (faulty && rank == 1) MPI_Allreduce(a, b, 2, MPI_INT, MPI_SUM, WORLD); // @instead
    MPI_Comm_dup(WORLD, &copy);                                               // @dup
    MPI_Comm_free(&copy);
}

// case root: 3
// > Ranks give different roots to a collective call:
// >   ranks 0-1: MPI_Reduce at @root gives root 0
// >   rank 2: MPI_Reduce at @root gives root 1
static void root(void) {
    MPI_Reduce(a, b, 1, MPI_INT, MPI_SUM, faulty && rank == 2, WORLD); // @root
}

// case operation: 3
// > Ranks give different operations to a reduction:
// >   rank 0: MPI_Allreduce_init at @op gives MPI_MAX
// >   ranks 1-2: MPI_Allreduce_init at @op gives MPI_SUM
static void operation(void) {
    MPI_Request r;
    MPI_Allreduce_init(a, b, 1, MPI_INT, faulty && rank == 0 ? MPI_MAX : MPI_SUM, WORLD, MPI_INFO_NULL, &r); // @op
    MPI_Start(&r);
    MPI_Wait(&r, IGNORE);
    MPI_Request_free(&r);
}

// case size: 3
// > Ranks give different sizes to a collective call:
// >   rank 0: MPI_Bcast at @size sends 8 bytes of MPI_INT
// >   ranks 1-2: MPI_Bcast at @size receives 12 bytes of MPI_INT
static void size(void) {
    MPI_Bcast(a, faulty && rank > 0 ? 3 : 2, MPI_INT, 0, WORLD); // @size
}

// case empty: 2
// > Ranks give different sizes to a collective call:
// >   rank 0: MPI_Bcast at @empty sends 8 bytes of MPI_INT
// >   rank 1: MPI_Bcast at @empty receives 0 bytes
static void empty(void) {
    MPI_Bcast(a, faulty && rank == 0 ? 2 : 0, MPI_INT, 0, WORLD); // @empty
}

// case counts: 3
// > Ranks give different sizes to a collective call:
// >   rank 1: MPI_Gatherv at @counts sends 4 bytes of MPI_INT
// >   rank 2: MPI_Gatherv at @counts receives 8 bytes of MPI_INT
static void counts(void) {
    int room[] = {1, 2, 1}, at[] = {0, 1, 3};
    MPI_Gatherv(a, faulty ? 1 : room[rank], MPI_INT, b, room, at, MPI_INT, 2, WORLD); // @counts
}

// case collective_type: 2
// > Types do not match in a collective call:
// >   rank 1: MPI_Alltoallw at @w sends MPI_FLOAT
// >   rank 0: MPI_Alltoallw at @w receives MPI_INT
static void collective_type(void) {
    int one[] = {1, 1}, at[] = {0, 4};
    MPI_Datatype in[] = {MPI_INT, MPI_INT}, out[] = {faulty && rank == 1 ? MPI_FLOAT : MPI_INT, MPI_INT};
    MPI_Alltoallw(a, one, at, out, b, one, at, in, WORLD); // @w
}

// case type: 4
// > Types do not match between a send and its receive:
// >   ranks 0, 2: MPI_Send at @send sends {2 x int32, float32}
// >   ranks 1, 3: MPI_Irecv at @irecv receives MPI_INT
static void type(void) {
    MPI_Datatype record, fields[] = {MPI_INT, faulty ? MPI_FLOAT : MPI_INT};
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 12}, fields, &record);
    MPI_Type_commit(&record);
    for (int count = 1; count <= 3; count++) {
        MPI_Request r = MPI_REQUEST_NULL;
        if (rank % 2 == 0)
            MPI_Send(a, count, record, rank + 1, count, WORLD); // @send
        else
            MPI_Irecv(b, 12, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &r); // @irecv
        MPI_Wait(&r, IGNORE);
    }
    MPI_Type_free(&record);
}

// case buffering: 2
// >   rank 0: MPI_Send at @first, a send to rank 1
// >   rank 1: MPI_Send at @first, a send to rank 0
// > it relies on buffering.
static void buffering(void) {
    if (faulty || rank == 0) MPI_Send(a, 1, MPI_INT, 1 - rank, 0, WORLD); // @first
    MPI_Recv(b, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    if (!faulty && rank == 1) MPI_Send(a, 1, MPI_INT, 0, 0, WORLD);
}

// case buffered_collective: 2
// >   rank 0: MPI_Bcast at @before
// >   rank 1: MPI_Recv at @meanwhile, a receive from rank 0
// > it relies on buffering.
static void buffered_collective(void) {
    if (faulty && rank == 1) MPI_Recv(b, 1, MPI_INT, 0, 0, WORLD, IGNORE); // @meanwhile
    MPI_Bcast(a, 1, MPI_INT, 0, WORLD);                                    // @before
    if (rank == 0) MPI_Send(a, 1, MPI_INT, 1, 0, WORLD);
    if (!faulty && rank == 1) MPI_Recv(b, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

// case changed_send: 2
// > A buffer was changed while a request owned it:
// >   ranks 0-1: MPI_Isend at @isend starts the request
static void changed_send(void) {
    MPI_Request r;
    MPI_Isend(a, 4, MPI_INT, 1 - rank, 0, WORLD, &r); // @isend
    a[faulty ? 3 : 4]++;
    MPI_Recv(b, 4, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    MPI_Wait(&r, IGNORE);
}

// case changed_receive: 2
// > A buffer was changed while a request owned it:
// >   ranks 0-1: MPI_Irecv at @cleared starts the request
static void changed_receive(void) {
    MPI_Request r;
    if (!faulty) b[0] = -1;
    MPI_Irecv(b, 4, MPI_INT, 1 - rank, 0, WORLD, &r); // @cleared
    if (faulty) b[0] = -1;
    MPI_Send(a, 4, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Wait(&r, IGNORE);
}

// case reused: 2
// > A buffer was given to another call while a request owned it:
// >   ranks 0-1: MPI_Irecv at @column starts the request, which writes the buffer
// >   ranks 0-1: MPI_Send at @other reads it
static void reused(void) {
    MPI_Request r;
    MPI_Datatype column;
    MPI_Type_vector(4, 1, 3, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Irecv(a, 1, column, 1 - rank, 0, WORLD, &r);           // @column
    MPI_Send(a + 4 + faulty, 2, MPI_INT, 1 - rank, 0, WORLD); // @other
    MPI_Wait(&r, IGNORE);
    MPI_Type_free(&column);
}

// case changed_result: 3
// > A buffer was changed while a request owned it:
// >   rank 0: MPI_Iallgather at @result starts the request
static void changed_result(void) {
    MPI_Request r;
    a[0] = rank + 1;
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Iallgather(a, 1, MPI_INT, b, 1, MPI_INT, WORLD, &r); // @result
    if (rank == 0) b[faulty ? 2 : 3] = -1;
    for (int to = 1; rank == 0 && to < 3; to++) MPI_Send(NULL, 0, MPI_INT, to, 0, WORLD);
    MPI_Wait(&r, IGNORE);
    if (b[0] != 1 || b[1] != 2 || b[2] != 3) abort();
}

static MPI_Win expose(void) {
    MPI_Win window;
    MPI_Win_create(b, sizeof b, sizeof *b, MPI_INFO_NULL, WORLD, &window);
    return window;
}

// case changed_origin: 2
// > A buffer was changed before its one-sided call had been completed:
// >   ranks 0-1: MPI_Get at @get starts the access
// > A buffer was changed before its one-sided call had been completed:
// >   ranks 0-1: MPI_Put at @put starts the access
// > A buffer was changed before its one-sided call had been completed:
// >   ranks 0-1: MPI_Rput at @rput starts the access
static void changed_origin(void) {
    MPI_Request r;
    b[4] = 44;
    MPI_Win window = expose();
    MPI_Win_lock_all(0, window);
    MPI_Put(&a[0], 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window); // @put
    MPI_Get(&a[1], 1, MPI_INT, 1 - rank, 4, 1, MPI_INT, window); // @get
    if (!faulty) MPI_Win_flush_local(1 - rank, window);
    if (!faulty && a[1] != 44) abort();
    a[0]++, a[1]++;
    MPI_Rput(&a[2], 1, MPI_INT, 1 - rank, 2, 1, MPI_INT, window, &r); // @rput
    a[2] += faulty;
    MPI_Wait(&r, IGNORE);
    a[2]++;
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

// case reused_origin: 2
// > A buffer was given to another call before its one-sided call had been completed:
// >   rank 0: MPI_Get at @fetch starts the access, which writes the buffer
// >   rank 0: MPI_Put at @forward reads it
static void reused_origin(void) {
    MPI_Win window = expose();
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Get(a, 2, MPI_INT, 1, 0, 2, MPI_INT, window); // @fetch
    if (!faulty) MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(a + 1, 1, MPI_INT, 1, 5, 1, MPI_INT, window); // @forward
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

// case conflict_in_fence: 3
// > One-sided calls access the same memory at once, and one of them changes it:
// >   rank 2: MPI_Get at @load reads it
// >   rank 1: MPI_Put at @store changes it
// >   rank 0: the window holds it
static void conflict_in_fence(void) {
    MPI_Datatype column;
    MPI_Type_vector(3, 1, 3, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Win window = expose();
    MPI_Win_fence(0, window);
    MPI_Accumulate(&rank, 1, MPI_INT, 0, 10, 1, MPI_INT, MPI_SUM, window);
    MPI_Put(&faulty, 1, MPI_INT, 0, 11, 1, MPI_INT, window);                     /* all store the same */
    if (rank == 1) MPI_Put(a, 3, MPI_INT, 0, 0, 1, column, window);              // @store
    if (rank == 2) MPI_Get(a, 2, MPI_INT, 0, 4 + faulty, 2, MPI_INT, window);    // @load
    MPI_Win_fence(0, window);
    if (rank == 2) MPI_Get(a, 12, MPI_INT, 0, 0, 12, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Type_free(&column);
}

// case conflict_in_exposure: 3
// > One-sided calls access the same memory at once, and one of them changes it:
// >   rank 1: MPI_Put at @both changes it
// >   rank 2: MPI_Put at @both changes it
// >   rank 0: the window holds it
static void conflict_in_exposure(void) {
    MPI_Group world, peers;
    MPI_Comm_group(WORLD, &world);
    (rank == 0 ? MPI_Group_excl : MPI_Group_incl)(world, 1, (int[]){0}, &peers);
    MPI_Win window = expose();
    for (int round = 0; round < 2; round++) {
        if (rank == 0) MPI_Win_post(peers, 0, window), MPI_Win_wait(window);
        if (rank == 0) continue;
        MPI_Win_start(peers, 0, window);
        MPI_Put(&rank, 1, MPI_INT, 0, faulty ? 0 : (rank + round) % 2, 1, MPI_INT, window); // @both
        MPI_Win_complete(window);
    }
    MPI_Win_free(&window);
    MPI_Group_free(&peers), MPI_Group_free(&world);
}

// case conflict_in_lock: 2
// > One-sided calls access the same memory at once, and one of them changes it:
// >   rank 0: MPI_Put at @locked changes it
// >   rank 1: MPI_Put at @locked changes it
// >   rank 0: the window holds it
static void conflict_in_lock(void) {
    MPI_Win window = expose();
    MPI_Win_lock(faulty ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window); // @locked
    if (faulty) MPI_Barrier(WORLD);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

// case race: 3
// > Note. A receive from any source could have matched another sender; mpi_check_seed varies such matches:
// >   rank 0: MPI_Recv at @anyone takes the first message that comes
// >   rank 2: MPI_Isend at @rival sends a message that fits it too
static void race(void) {
    MPI_Request r = MPI_REQUEST_NULL;
    if (rank == 0) {
        MPI_Recv(b, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, IGNORE); // @anyone
        if (!faulty) MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD);
        MPI_Recv(b, 1, MPI_INT, 2, 1, WORLD, IGNORE);
    } else if (rank == 1) {
        MPI_Send(a, 1, MPI_INT, 0, 1, WORLD);
        if (faulty) MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD); /* only buffering would let it overtake */
    } else {
        MPI_Recv(NULL, 0, MPI_INT, faulty, 0, WORLD, IGNORE);
        MPI_Isend(a, 1, MPI_INT, 0, 1, WORLD, &r); // @rival
    }
    MPI_Wait(&r, IGNORE);
}

/* Rank 0 prints the order in which it gets messages that have all arrived. */
static void order_of_senders(void) {
    MPI_Request r[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (int tag = 0; rank > 0 && tag < 2; tag++) MPI_Isend(&rank, 1, MPI_INT, 0, tag, WORLD, &r[tag]);
    for (int from = 1; rank == 0 && from < 5; from++) MPI_Recv(b, 1, MPI_INT, from, 1, WORLD, IGNORE);
    for (int i = 1; rank == 0 && i < 5; i++) MPI_Recv(b, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE), printf("%d", b[0]);
    MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
}

// case request: 2
// > A request was never completed or freed:
// >   ranks 0-1: MPI_Comm_idup at @idup starts it
// > A request was never completed or freed:
// >   rank 0: MPI_Isend at @forgotten starts it
static void request(void) {
    MPI_Request r = MPI_REQUEST_NULL;
    MPI_Comm copy;
    MPI_Comm_idup(WORLD, &copy, &r); // @idup
    for (int done = 0; !done;) MPI_Request_get_status(r, &done, IGNORE);
    if (!faulty) MPI_Wait(&r, IGNORE);
    MPI_Comm_free(&copy);
    if (rank == 0)
        MPI_Isend(a, 1, MPI_INT, 1, 0, WORLD, &r); // @forgotten
    else
        MPI_Recv(b, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    if (!faulty && rank == 0) MPI_Request_free(&r);
}

// case message: 2
// > A message was never received:
// >   rank 0: MPI_Bsend at @buffered sends it
// >   rank 1: the program has no receive for it
// > A message was never received:
// >   rank 0: MPI_Send at @plain sends it
// >   rank 1: the program has no receive for it
static void message(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int tag = 0; tag < 2; tag++) {
        if (rank == 0) MPI_Bsend(a, 1, MPI_INT, 1, tag, copy); // @buffered
        if (rank == 1 && !faulty) MPI_Recv(b, 1, MPI_INT, 0, tag, copy, IGNORE);
    }
    MPI_Comm_free(&copy);
    if (rank == 0) MPI_Send(a, 1, MPI_INT, 1, 0, WORLD); // @plain
    if (rank == 1 && !faulty) MPI_Recv(b, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

// case handles: 2
// > Warning. A handle was never freed:
// >   ranks 0-1: MPI_Comm_group at @group makes it
// > Warning. A handle was never freed:
// >   ranks 0-1: MPI_Recv_init at @persistent makes it
// > Warning. A handle was never freed:
// >   ranks 0-1: MPI_Type_contiguous at @datatype makes it
// > Warning. A handle was never freed:
// >   ranks 0-1: MPI_Win_create at @window makes it
static void handles(void) {
    MPI_Comm copy;
    MPI_Group group;
    MPI_Datatype pair;
    MPI_Request r;
    MPI_Win window;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_group(copy, &group);                                  // @group
    MPI_Type_contiguous(2, MPI_INT, &pair);                        // @datatype
    MPI_Recv_init(b, 1, MPI_INT, 0, 0, copy, &r);                  // @persistent
    MPI_Win_create(a, sizeof a, 1, MPI_INFO_NULL, WORLD, &window); // @window
    MPI_Comm_free(&copy);
    if (faulty) return;
    MPI_Group_free(&group);
    MPI_Type_free(&pair);
    MPI_Request_free(&r);
    MPI_Win_free(&window);
}

#define CASE(name) if (strcmp(argv[1], #name) == 0) name(), found = 1

int main(int argc, char **argv) {
    int found = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    faulty = argc > 2;
    CASE(kind);
    CASE(order);
    CASE(constructor);
    CASE(root);
    CASE(operation);
    CASE(size);
    CASE(empty);
    CASE(counts);
    CASE(collective_type);
    CASE(type);
    CASE(buffering);
    CASE(buffered_collective);
    CASE(changed_send);
    CASE(changed_receive);
    CASE(reused);
    CASE(changed_result);
    CASE(changed_origin);
    CASE(reused_origin);
    CASE(conflict_in_fence);
    CASE(conflict_in_exposure);
    CASE(conflict_in_lock);
    CASE(race);
    CASE(order_of_senders);
    CASE(request);
    CASE(message);
    CASE(handles);
    MPI_Finalize();
    return found ? 0 : 2;
}
