//go:build cgo

/* Fits Go's runtime to a process that is not its own. runtime.go has the linker send the runtime's calls of a
 * function NAME to __wrap_NAME here, and the rest of the process is not affected. Package goruntime lists what
 * this file assumes of the runtime. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

__typeof__(pthread_create) __real_pthread_create;
__typeof__(mmap) __real_mmap;

#pragma GCC visibility push(hidden)

/* Signals */

/* A row of runtime.sigtable, which is indexed by signal. */
struct signal_row {
    int32_t flags;
    const char *name;
    uintptr_t name_length;
};

enum { GO_UNBLOCKS = 1 << 7 }; /* runtime._SigUnblock */

extern const char __ehdr_start[], _edata[];

/* The table's symbol is local to Go's object file, so this looks through the library's data for its first row. */
static struct signal_row *find_signal_table(void) {
    static const char name[] = "SIGNONE: no trap";
    uintptr_t address = ((uintptr_t)_edata - sizeof(struct signal_row)) & -sizeof(void *);
    for (; address > (uintptr_t)_DYNAMIC; address -= sizeof(void *)) {
        struct signal_row *row = (struct signal_row *)address;
        bool plausible = row->name_length == strlen(name) && row->name > __ehdr_start && row->name < (const char *)_DYNAMIC;
        if (plausible && memcmp(row->name, name, strlen(name)) == 0) return row;
    }
    return NULL;
}

/* Go's threads inherit a full signal mask, but each unblocks the signals that the table marks. It would then
 * run the program's handlers, and take signals that the program has blocked. Only SIGSEGV and SIGBUS are
 * needed. SIGSTKFLT, which Linux never sends, also stays, so that no thread of a program's has the same mask. */
static void keep_signals_blocked(void) {
    static const int numbers[] = {SIGILL, SIGTRAP, SIGFPE, SIGCHLD, SIGPROF, 34 /* glibc's SIGRTMIN */};
    struct signal_row *table = find_signal_table();
    for (size_t i = 0; table && i < sizeof numbers / sizeof *numbers; i++) table[numbers[i]].flags &= ~GO_UNBLOCKS;
}

/* Threads */

/* A thread's stack serves the scheduler and C libraries, since goroutines have their own. Its signal stack
 * serves the program's handler of faults in its buffers. */
enum { STACK_SIZE = 2 << 20, SIGNAL_STACK_SIZE = 1 << 20 };

static size_t thread_local_size;     /* glibc takes this much from every stack */
static atomic_uint *threads_running; /* glibc's count of them, which it exports from version 2.34 */

/* The loading thread makes the look-ups, because it may hold the loader's lock for long. */
static void ask_glibc(const pthread_attr_t *attributes) {
    size_t (*least_stack)(const pthread_attr_t *) = dlsym(RTLD_DEFAULT, "__pthread_get_minstack");
    if (least_stack) thread_local_size = least_stack(attributes);
    threads_running = dlsym(RTLD_DEFAULT, "__nptl_nthreads");
}

struct start {
    void *(*run)(void *);
    void *argument;
};

/* glibc calls exit when the last thread ends, as after pthread_exit from main. Ours stay out of its count. */
static void *run_thread(void *allocated) {
    struct start start = *(struct start *)allocated;
    free(allocated);
    if (threads_running && --*threads_running == 0) exit(0);
    stack_t stack = {.ss_size = SIGNAL_STACK_SIZE};
    stack.ss_sp = mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, NULL); /* otherwise Go gives it a small one */
    void *result = start.run(start.argument);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    if (stack.ss_sp != MAP_FAILED) munmap(stack.ss_sp, stack.ss_size);
    if (threads_running) ++*threads_running;
    return result;
}

/* The first thread starts the runtime. The second is its monitor, which would wake for almost every call but for
 * 10 ms of timer slack. No other may have that slack: a thread naps for 3 us before it takes over a new goroutine.
 * A thread inherits the slack of its maker, which may be the monitor. */
int __wrap_pthread_create(pthread_t *thread, pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    static atomic_int started;
    static int usual_slack;
    int number = ++started, slack = prctl(PR_GET_TIMERSLACK);
    if (number == 1) {
        usual_slack = slack;
        keep_signals_blocked();
        ask_glibc(attributes);
    }
    struct start *start = malloc(sizeof *start);
    if (!start) return ENOMEM;
    *start = (struct start){run, argument};
    pthread_attr_setstacksize(attributes, STACK_SIZE + thread_local_size);
    prctl(PR_SET_TIMERSLACK, number == 2 ? 10000000UL : (unsigned long)usual_slack);
    int error = __real_pthread_create(thread, attributes, run_thread, start);
    prctl(PR_SET_TIMERSLACK, (unsigned long)slack);
    if (error) free(start);
    return error;
}

/* Go asks this for the size of the stack that it is about to get. */
int __wrap_pthread_attr_getstacksize(const pthread_attr_t *attributes, size_t *size) {
    (void)attributes;
    *size = STACK_SIZE;
    return 0;
}

/* Go asks glibc for a thread's stack whenever a call comes from outside the bounds that it knows, as from a
 * coroutine. On the main thread that reads /proc. With these bounds it asks once. */
void __wrap_x_cgo_getstackbound(uintptr_t bounds[2]) {
    bounds[0] = 4096;
    bounds[1] = UINTPTR_MAX;
}

/* Address space */

/* Go reserves two tables of 512 MiB, which could describe all of a 48-bit address space, and later maps the few
 * pages of them that it uses. Under ulimit -v a reservation counts in full, so there the tables get addresses
 * but no mapping. Nothing else gets those addresses by chance: they are more than the limit away from the
 * heap below and from the kernel's mappings above, which start beyond 20 TiB. */
#if UINTPTR_MAX > UINT32_MAX
static const uintptr_t window = 8ul << 40, window_size = 1ul << 40, table_size = 512 << 20;
static atomic_uintptr_t window_used;

static bool address_space_is_limited(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < window_size;
}

/* Reports whether the machine has these addresses, and nothing is mapped there. */
static bool is_free(uintptr_t address, size_t size) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    void *all = __real_mmap((void *)address, size, PROT_NONE, flags, -1, 0);
    if (all == MAP_FAILED && errno == ENOMEM) { /* the kernel looks for an overlap before it applies the limit */
        size = 1;
        all = __real_mmap((void *)address, size, PROT_NONE, flags, -1, 0);
    }
    if (all != MAP_FAILED) munmap(all, size);
    return all == (void *)address;
}

void *__wrap_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
    if (!hint && size == table_size && protection == PROT_NONE && address_space_is_limited()) {
        uintptr_t address = window + atomic_fetch_add(&window_used, size);
        if (is_free(address, size)) return (void *)address;
    }
    /* Go's heap starts at a random address. */
    bool overlaps = (uintptr_t)hint + size > window && (uintptr_t)hint < window + window_used;
    return __real_mmap(overlaps && !(flags & MAP_FIXED) ? NULL : hint, size, protection, flags, file, offset);
}
#else
void *__wrap_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset) {
    return __real_mmap(hint, size, protection, flags, file, offset);
}
#endif
