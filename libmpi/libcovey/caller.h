/* What the front and the core both know of a thread that calls MPI. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A frame as frame pointers chain it. */
struct covey_frame_record {
    const void *frame, *pc;
};

struct covey_caller {
    /* The call that the thread is in: its frame pointer, above 16 bits for the function's number. The core
     * follows it to the program's line, so every library that stands on the front keeps frame pointers. */
    uint64_t call;
    /* Where the thread entered Go's runtime. It is null while the program's own code runs, as in a callback.
     * So code of the program's that finds it set is a signal handler, and must not enter the runtime again. */
    const struct covey_frame_record *entry;
    /* The floating-point traps that the program has enabled, which are off while entry is set. */
    uint32_t traps;
    /* How many error codes the thread's last spawn stored. Only its root could tell from the arguments. */
    int spawn_codes;
};

/* Returns the calling thread's spawn_codes and clears them, for another ABI to translate the codes. */
__attribute__((visibility("default"))) int covey_take_spawn_codes(void);

/* The front fills in the core's copy of this as it loads the core. */
struct covey_front {
    struct covey_caller *(*caller)(void); /* the calling thread's */
    int (*count_calls)(void);             /* how many threads are in a call */
    void (*refuse_second_mpi)(void);
    void (*run)(void (*function)(void)); /* runs a Go function, unless this thread cannot enter the runtime */
};

#if defined(__x86_64__)
/* MXCSR has a bit that masks each exception, 7 bits above its flag. Go never uses the x87 unit. */
static inline uint32_t covey_disable_traps(void) {
    uint32_t control = __builtin_ia32_stmxcsr(), traps = ~control & 0x1f80;
    if (__builtin_expect(traps, 0)) __builtin_ia32_ldmxcsr(control | traps);
    return traps;
}

static inline void covey_enable_traps(uint32_t traps) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~(traps | traps >> 7)); }
#elif defined(__aarch64__)
/* FPCR has a bit that enables each trap. */
static inline uint32_t covey_disable_traps(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    uint32_t traps = control & 0x9f00;
    if (__builtin_expect(traps, 0)) __asm__ volatile("msr fpcr, %0" : : "r"(control ^ traps));
    return traps;
}

static inline void covey_enable_traps(uint32_t traps) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | traps));
}
#else
static inline uint32_t covey_disable_traps(void) { return 0; }
static inline void covey_enable_traps(uint32_t traps) { (void)traps; }
#endif

/* These two go round each stretch that a thread spends in Go's runtime. */

static inline void covey_enter_runtime(struct covey_caller *caller, const struct covey_frame_record *entry) {
    caller->entry = entry;
    caller->traps = covey_disable_traps();
}

static inline void covey_leave_runtime(struct covey_caller *caller) {
    if (__builtin_expect(caller->traps, 0)) covey_enable_traps(caller->traps);
    caller->entry = 0;
}
