/* The program's own handler sees the faults in its buffers, and its floating-point traps fire only in its own code. */
#define _GNU_SOURCE
#include <fenv.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "check.h"

enum { PAGES = 256 };
static size_t page_size;
static char *pages;
static atomic_int faults;

/* As an incremental checkpointer does. */
static void mark_dirty(int number, siginfo_t *info, void *context) {
    volatile char frame[200 << 10];
    for (size_t i = 0; i < sizeof frame; i += 4096) frame[i] = 1;
    size_t offset = (char *)info->si_addr - pages;
    if (offset >= PAGES * page_size || mprotect(pages + offset / page_size * page_size, page_size, PROT_READ | PROT_WRITE)) _exit(99);
    faults++;
}

/* An absent program leaves the copying to a thread of the library's. */
static void receive_into_clean_pages(size_t bytes, int absent) {
    char *out = malloc(bytes);
    memset(out, (int)bytes % 100 + 1, bytes);
    memset(pages, 0, PAGES * page_size);
    mprotect(pages, PAGES * page_size, PROT_READ);
    faults = 0;
    MPI_Request request;
    if (rank == 0) MPI_Irecv(pages, (int)bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Send(out, (int)bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        if (absent) usleep(20000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(!memcmp(pages, out, bytes));
        EQUAL(faults, (bytes + page_size - 1) / page_size);
    }
    mprotect(pages, PAGES * page_size, PROT_READ | PROT_WRITE);
    free(out);
}

static void send_from_closed_pages(void) {
    memset(pages, rank + 1, PAGES * page_size);
    if (rank == 0) mprotect(pages, PAGES * page_size, PROT_NONE);
    faults = 0;
    MPI_Bcast(pages, (int)(PAGES * page_size), MPI_CHAR, 0, MPI_COMM_WORLD);
    EQUAL(faults, rank ? 0 : PAGES);
    for (size_t i = 0; i < PAGES * page_size; i += 512) EQUAL(pages[i], 1);
}

static int enabled_traps(void) {
#ifdef __x86_64__ /* fegetexcept reads only the x87 unit */
    return ~__builtin_ia32_stmxcsr() >> 7 & FE_ALL_EXCEPT;
#else
    return fegetexcept();
#endif
}

static void see_traps(void *in, void *inout, int *count, MPI_Datatype *type) { *(int *)inout = enabled_traps(); }

/* Go's collector computes with floating-point numbers. */
static void trap_everything(void) {
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT); /* not every processor can */
    int traps = enabled_traps();
    for (int i = 0; i < 20000; i++) {
        MPI_Datatype type;
        MPI_Type_vector(2, 1, 3, MPI_INT, &type);
        MPI_Type_free(&type);
    }
    MPI_Op op;
    int in = 0, enabled = 0;
    MPI_Op_create(see_traps, 1, &op);
    MPI_Reduce_local(&in, &enabled, 1, MPI_INT, op);
    EQUAL(enabled, traps);
    EQUAL(enabled_traps(), traps);
    fedisableexcept(FE_ALL_EXCEPT);
}

int main(void) {
    setenv("GOGC", "10", 1);
    page_size = (size_t)getpagesize();
    pages = mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = mark_dirty, .sa_flags = SA_SIGINFO}, NULL);
    start();
    for (int round = 0; round < 30; round++) receive_into_clean_pages(8, 0);
    receive_into_clean_pages(page_size + 1, 0);
    receive_into_clean_pages(page_size + 1, 1);
    receive_into_clean_pages(PAGES * page_size, 0);
    receive_into_clean_pages(PAGES * page_size, 1);
    send_from_closed_pages();
    trap_everything();
    return finish();
}
