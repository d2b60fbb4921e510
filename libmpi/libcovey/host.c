//go:build cgo

#define _GNU_SOURCE
#include "host.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "_cgo_export.h"
#include "callback.h"
#include "caller.h"
#include "python.h"

char **covey_environ(void) { return environ; }

const char *covey_library_path(void) {
    Dl_info self;
    return dladdr((void *)covey_library_path, &self) ? self.dli_fname : "";
}

struct covey_front covey_front;

uint64_t covey_current_call(void) { return covey_front.caller()->call; }
int covey_calls(void) { return covey_front.count_calls(); }
void covey_refuse_second_mpi(void) { covey_front.refuse_second_mpi(); }

void covey_note_spawn_codes(int count) { covey_front.caller()->spawn_codes = count; }

/* Only the output streams: another thread may hold the lock of one that it reads. */
void covey_flush(void) {
    fflush(stdout);
    fflush(stderr);
}

#if defined(__x86_64__)
#define CALL_FROM                     \
    "push %rbp\n"                     \
    ".cfi_adjust_cfa_offset 8\n"      \
    ".cfi_offset %rbp, -16\n"         \
    "mov %rdi, %rbp\n"                \
    ".cfi_def_cfa_register %rbp\n"    \
    "mov %rdx, %rdi\n"                \
    "call *%rsi\n"                    \
    "pop %rbp\n"                      \
    ".cfi_def_cfa %rsp, 8\n"          \
    ".cfi_restore %rbp\n"
#elif defined(__aarch64__)
#define CALL_FROM                     \
    "stp x29, x30, [sp, -16]!\n"      \
    ".cfi_adjust_cfa_offset 16\n"     \
    ".cfi_offset x29, -16\n"          \
    ".cfi_offset x30, -8\n"           \
    "mov x29, x0\n"                   \
    ".cfi_def_cfa_register x29\n"     \
    "mov x0, x2\n"                    \
    "blr x1\n"                        \
    "ldp x29, x30, [sp], 16\n"        \
    ".cfi_def_cfa sp, 0\n"            \
    ".cfi_restore x29, x30\n"
#endif

#ifdef CALL_FROM
/* Calls a function as if from the frame where the thread entered Go. cgo has come back to the thread's own stack,
 * but an unwinder cannot step through Go's frames. So this function takes the entry's record as its own. */
void covey_call_from(const struct covey_frame_record *entry, void (*function)(void *), void *argument) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".type covey_call_from, %function\n"
        "covey_call_from:\n"
        ".cfi_startproc\n" CALL_FROM "ret\n"
        ".cfi_endproc\n"
        ".size covey_call_from, . - covey_call_from\n"
        ".popsection\n");
#else
#define covey_call_from(entry, function, argument) function(argument)
#endif

/* Runs a function so that its backtrace reaches the program. */
static void call_traceably(void (*function)(void *), void *argument) {
    const struct covey_frame_record *entry = covey_front.caller()->entry;
    if (entry) covey_call_from(entry, function, argument);
    else function(argument);
}

static void sleep_in_kernel(void *call) {
    long *words = call;
    words[0] = syscall(words[0], words[1], words[2], words[3], words[4], 0L, 0L);
}

long covey_sleep(uintptr_t number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {
    long words[] = {(long)number, (long)a, (long)b, (long)c, (long)d};
    call_traceably(sleep_in_kernel, words);
    return words[0];
}

static void trace(void *call) {
    uintptr_t *words = call;
    words[1] = backtrace((void **)words[0], (int)words[1]);
}

int covey_backtrace(uintptr_t *returns, int room) {
    uintptr_t words[] = {(uintptr_t)returns, room};
    call_traceably(trace, words);
    return (int)words[1];
}

static void *(*first_poisoned)(void *address, size_t size);

bool covey_find_sanitizer(void) { return (first_poisoned = dlsym(RTLD_DEFAULT, "__asan_region_is_poisoned")); }
bool covey_poisoned(uintptr_t address, uintptr_t size) { return first_poisoned((void *)address, size); }

static void copy_buffer(void *call) {
    volatile uintptr_t *words = call;
    words[0] = (uintptr_t)memmove((void *)words[0], (void *)words[1], words[2]);
}

void covey_copy(uintptr_t to, uintptr_t from, uintptr_t size) { call_traceably(copy_buffer, (uintptr_t[]){to, from, size}); }

/* Runs a statement that calls the program's code, which may call MPI and has its own floating-point traps. */
#define CALL_BACK(statement)                                    \
    do {                                                        \
        struct covey_caller *caller = covey_front.caller();     \
        const struct covey_frame_record *entry = caller->entry; \
        if (entry) covey_leave_runtime(caller);                 \
        statement;                                              \
        if (entry) covey_enter_runtime(caller, entry);          \
    } while (0)

void covey_reduce(uintptr_t function, bool large, uintptr_t in, uintptr_t inout, int64_t count, uintptr_t datatype) {
    int small = (int)count;
    intptr_t args[6] = {in, inout, large ? (intptr_t)&count : (intptr_t)&small, (intptr_t)&datatype};
    CALL_BACK(covey_call_back(function, args));
}

int covey_python_line(char *file, int room) {
    int line;
    CALL_BACK(line = covey_ask_python(file, room));
    return line;
}

static uint32_t function_aside;

static void *call_aside(void *frame) {
    covey_core_call(function_aside, (uintptr_t)frame);
    return NULL;
}

/* The front's way to MPI_Abort from a signal handler. The thread starts here, to get its stack from runtime.c. */
void covey_core_call_aside(uint32_t function, uintptr_t frame) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    function_aside = function;
    pthread_create(&thread, &attributes, call_aside, (void *)frame);
}

/* A process that fails must not wait for its peers, and a forked child is no rank. */
static void leave(int status, void *pid) {
    if (status == 0 && (intptr_t)pid == getpid()) covey_front.run(covey_core_exit);
}

void covey_watch_exit(void) { on_exit(leave, (void *)(intptr_t)getpid()); }

uintptr_t covey_allocate(uintptr_t size, uintptr_t alignment) {
    void *memory;
    return posix_memalign(&memory, alignment, size) ? 0 : (uintptr_t)memory;
}

int covey_invoke(uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) {
    int result;
    intptr_t args[] = {a, b, c, d, e, f};
    CALL_BACK(result = covey_call_back(function, args));
    return result;
}
