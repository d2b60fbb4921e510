/* Loads the Go core, and makes each calling thread fit to enter it. docs/c-library.md gives the
 * hazard behind each step. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "front.h"

/* The way from this library's folder to the core. */
#ifndef COVEY_CORE
#define COVEY_CORE "/libcovey.so"
#endif

bool covey_forked;
_Thread_local bool covey_attached;
_Thread_local uintptr_t covey_goroutine;
_Thread_local struct covey_direct *covey_direct_now;
struct covey_direct_core covey_direct_core;
void (*covey_core_fault)(uint32_t function, uintptr_t address);
int64_t (*covey_core_call)(uint32_t function, uintptr_t frame);
void (*covey_core_call_aside)(uint32_t function, uintptr_t frame);
void (*covey_core_watch_request)(uintptr_t request, uintptr_t function, uintptr_t state);
void (*covey_core_watch_value)(uintptr_t value, uintptr_t discard);

static uintptr_t (*core_attach)(int32_t threads);
static pthread_once_t loading = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static atomic_int threads; /* those alive that have entered the core */
static char core_path[PATH_MAX + sizeof COVEY_CORE];

/* The path is fixed now, before the program can change folder. */
__attribute__((constructor)) static void find_core(void) {
    Dl_info self;
    if (dladdr(core_path, &self) && realpath(self.dli_fname, core_path))
        strcpy(strrchr(core_path, '/'), COVEY_CORE);
}

static _Noreturn void cannot_load(const char *why) {
    fprintf(stderr, "covey: cannot start MPI: %s\n", why);
    exit(1);
}

/* Most of it goes to the arenas that malloc gives each of Go's threads. */
static void check_address_space(void) {
    const size_t needed = 640 << 20;
    if (sizeof(void *) < 8) return;
    void *room = mmap(NULL, needed, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) cannot_load("it needs 640 MiB of address space, most of which it does not touch; raise ulimit -v");
    munmap(room, needed);
}

static void check_descriptors(void) {
    int fd = eventfd(0, EFD_CLOEXEC);
    if (fd >= 0) close(fd);
    else if (errno == EMFILE) cannot_load("too many open files; raise ulimit -n");
}

/* Only the forking thread lives on in the child, without the threads that Go needs. */
static void after_fork(void) {
    covey_forked = true;
    covey_attached = false;
}

static void detach_thread(void *stack) {
    covey_attached = false;
    threads--;
    covey_unlist_thread();
    covey_remove_signal_stack(stack);
}

static void *symbol(void *core, const char *name) {
    void *address = dlsym(core, name);
    if (!address) cannot_load(dlerror());
    return address;
}

/* The core's table of relocations has over a megabyte, which is read only once and need not stay resident. */
static void drop_relocations(void *core) {
    struct link_map *map;
    uintptr_t start = 0, size = 0, page = getpagesize();
    if (dlinfo(core, RTLD_DI_LINKMAP, &map)) return;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_RELA) start = entry->d_un.d_ptr;
        if (entry->d_tag == DT_RELASZ) size = entry->d_un.d_val;
    }
    uintptr_t first = (start + page - 1) / page * page, end = (start + size) / page * page;
    if (start > map->l_addr && first < end) madvise((void *)first, end - first, MADV_DONTNEED);
}

static void enable_direct_calls(void *core) {
    void (*describe)(uintptr_t *methods, uintptr_t *query, uintptr_t *call, uintptr_t *call_anywhere, uintptr_t *unwind) = symbol(core, "covey_core_direct");
    covey_core_fault = symbol(core, "covey_core_fault");
    uintptr_t methods, query, call, call_anywhere;
    describe(&methods, &query, &call, &call_anywhere, &covey_direct_core.unwind);
    covey_direct_core.query = (const void *)query;
    covey_direct_core.methods = (const void *const *)methods;
    covey_direct_core.call = (covey_trampoline *)call;
    __atomic_store_n(&covey_direct_core.call_anywhere, (covey_trampoline *)call_anywhere, __ATOMIC_RELEASE);
}

/* The runtime's threads inherit this thread's signal mask, which the caller has filled, and its floating-point mode. */
static void load(void) {
    covey_refuse_second_mpi();
    check_address_space();
    check_descriptors();
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    covey_save_signals();

    void *core = covey_open_core(core_path);
    if (!core) cannot_load(dlerror());
    drop_relocations(core);
    covey_core_call = symbol(core, "covey_core_call");
    covey_core_call_aside = symbol(core, "covey_core_call_aside");
    covey_core_watch_request = symbol(core, "covey_core_watch_request");
    covey_core_watch_value = symbol(core, "covey_core_watch_value");
    core_attach = symbol(core, "covey_core_attach");
    struct covey_front *front = symbol(core, "covey_front");
    *front = (struct covey_front){covey_own_caller, covey_count_calls, covey_refuse_second_mpi, covey_run_if_open};

    core_attach(1); /* returns once the runtime is up */
    setrlimit(RLIMIT_NOFILE, &files);
    covey_share_signals(core_attach);
    enable_direct_calls(core);
    void (*list_answers)(uintptr_t table) = symbol(core, "covey_core_answers");
    list_answers((uintptr_t)covey_answers());
    if (pthread_key_create(&thread_key, detach_thread) || pthread_atfork(NULL, NULL, after_fork))
        cannot_load("out of memory");
}

void covey_attach(void) {
    /* Until its first call has grown it, a thread's Go stack is too small for a signal handler. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    void *stack = covey_add_signal_stack();
    if (!stack) cannot_load("out of memory for a signal stack");
    COVEY_IN_RUNTIME(pthread_once(&loading, load));
    COVEY_IN_RUNTIME(covey_goroutine = core_attach(++threads));
    covey_list_thread();
    pthread_setspecific(thread_key, stack);
    covey_attached = true;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
