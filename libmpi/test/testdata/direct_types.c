/* Moves short data of random datatypes with calls that have a direct form, and compares all of each buffer with a model.
 * Each call is made several times, since the first is often a general call.
 * usage: direct_types [ROUNDS SEED]
 * ranks: 2 3 */
#include "check.h"

enum { ROOM = 4096, MIDDLE = ROOM / 2, MOST = 48, REPEATS = 3, NONE = -1 };

/* Count instances of a type, and the place of each int in them, from the buffer's address. */
struct layout {
    MPI_Datatype type;
    int count, places[MOST];
};

static unsigned seed;
static int ints, stamp, out[ROOM], in[ROOM], want[ROOM], next, previous;
static const char *doing;

/* All ranks draw the same numbers. */
static int draw(int n) { return rand_r(&seed) % n; }

static int divisor(int n) {
    int d = 1 + draw(n);
    while (n % d) d--;
    return d;
}

static struct layout draw_layout(void) {
    struct layout l = {.count = divisor(ints)};
    int each = ints / l.count, block = divisor(each), blocks = each / block, gap = draw(2) * draw(3);
    int stride = (block + gap) * (draw(4) ? 1 : -1), shift = draw(2) * (draw(9) - 4);
    int extent = (blocks - 1) * abs(stride) + block;
    MPI_Datatype vector, shifted;
    MPI_Type_vector(blocks, block, stride, MPI_INT, &vector);
    if (draw(2)) MPI_Type_create_hindexed(1, &(int){1}, &(MPI_Aint){shift * 4}, vector, &shifted);
    else MPI_Type_create_struct(1, &(int){1}, &(MPI_Aint){shift * 4}, &vector, &shifted);
    MPI_Type_free(&vector);
    l.type = shifted;
    if (draw(2)) {
        extent += draw(3);
        MPI_Type_create_resized(shifted, 4 * (draw(5) - 2), 4 * extent, &l.type);
        MPI_Type_free(&shifted);
    }
    MPI_Type_commit(&l.type);
    for (int i = 0; i < ints; i++) l.places[i] = i / each * extent + shift + i % each / block * stride + i % block;
    return l;
}

static int value(int owner, int place) { return (stamp * 8 + owner) % 100000 * ROOM + MIDDLE + place; }

static void begin(const char *name) {
    doing = name, stamp++;
    for (int i = 0; i < ROOM; i++) out[i] = value(rank, i - MIDDLE), in[i] = want[i] = NONE;
}

static void expect(const struct layout *to, int owner, const struct layout *from) {
    for (int i = 0; i < ints; i++) want[MIDDLE + to->places[i]] = value(owner, from->places[i]);
}

static void compare(const int *got) {
    for (int i = 0; i < ROOM; i++)
        if (got[i] != want[i]) FAIL("after %s number %d, int %d is %d, not %d", doing, stamp, i - MIDDLE, got[i], want[i]);
}

#define OUT out + MIDDLE, a->count, a->type
#define IN in + MIDDLE, b->count, b->type
#define WORLD MPI_COMM_WORLD
#define REPEAT(name) for (int repeat = 0; begin(name), repeat < REPEATS; repeat++)

static void messages(const struct layout *a, const struct layout *b) {
    MPI_Request r[2];
    MPI_Message message;
    char packed[4 * MOST];
    for (int way = 0; way < 6; way++) REPEAT("a message") {
        int position = 0, done = 0, index;
        if (way == 0) MPI_Sendrecv(OUT, next, 0, IN, previous, 0, WORLD, MPI_STATUS_IGNORE);
        if (way == 1 || way == 2) {
            MPI_Irecv(IN, MPI_ANY_SOURCE, 0, WORLD, r);
            (way == 1 ? MPI_Send : MPI_Ssend)(OUT, next, 0, WORLD);
            while (!done) MPI_Testany(1, r, &index, &done, MPI_STATUS_IGNORE);
        }
        if (way == 3) {
            MPI_Isend(OUT, next, 0, WORLD, r);
            MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(IN, &message, MPI_STATUS_IGNORE);
            while (!done) MPI_Test(r, &done, MPI_STATUS_IGNORE);
        }
        if (way == 4) {
            MPI_Send_init(OUT, next, 0, WORLD, r);
            MPI_Recv_init(IN, previous, 0, WORLD, r + 1);
            for (int i = 0; i < 2; i++) MPI_Startall(2, r), MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
            MPI_Request_free(r), MPI_Request_free(r + 1);
        }
        if (way == 5) {
            MPI_Pack(OUT, packed, sizeof packed, &position, WORLD);
            MPI_Sendrecv_replace(packed, position, MPI_PACKED, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Unpack(packed, position, &(int){0}, IN, WORLD);
        }
        expect(b, previous, a), compare(in);
    }
}

static void collectives(const struct layout *a, const struct layout *b) {
    int all[8 * MOST], root = draw(size);
    REPEAT("a bcast") {
        if (rank == root) MPI_Bcast(OUT, root, WORLD);
        else MPI_Bcast(IN, root, WORLD), expect(b, root, a);
        compare(in);
    }
    REPEAT("a gather and a scatter") {
        MPI_Gather(OUT, all, ints, MPI_INT, root, WORLD);
        MPI_Scatter(all, ints, MPI_INT, IN, root, WORLD);
        expect(b, rank, a), compare(in);
    }
    REPEAT("an allgather") {
        MPI_Allgather(OUT, all, ints, MPI_INT, WORLD);
        for (int i = 0; i < size * ints; i++) EQUAL(all[i], value(i / ints, a->places[i % ints]));
    }
}

static void accesses(const struct layout *a, const struct layout *b, MPI_Win win, int *memory) {
    for (int way = 0; way < 4; way++) REPEAT("an access") {
        memcpy(memory, way < 2 ? in : out, sizeof in);
        MPI_Win_fence(0, win);
        if (way == 0) MPI_Put(OUT, next, MIDDLE, b->count, b->type, win);
        if (way == 1) MPI_Accumulate(OUT, next, MIDDLE, b->count, b->type, MPI_REPLACE, win);
        if (way == 2) MPI_Get(IN, previous, MIDDLE, a->count, a->type, win);
        if (way == 3) MPI_Get_accumulate(NULL, 0, MPI_INT, IN, previous, MIDDLE, a->count, a->type, MPI_NO_OP, win);
        MPI_Win_fence(0, win);
        expect(b, previous, a), compare(way < 2 ? memory : in);
    }
}

int main(int argc, char **argv) {
    int *memory, rounds = argc > 2 ? atoi(argv[1]) : 100;
    MPI_Win win;
    seed = argc > 2 ? atoi(argv[2]) : 1;
    start();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Win_allocate(sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &memory, &win);
    while (rounds--) {
        ints = 1 + draw(draw(2) ? 4 : MOST);
        struct layout a = draw_layout(), b = draw_layout(), *other = draw(2) ? &a : &b;
        messages(&a, other);
        collectives(&a, other);
        accesses(&a, other, win, memory);
        MPI_Type_free(&a.type), MPI_Type_free(&b.type);
    }
    MPI_Win_free(&win);
    return finish();
}
