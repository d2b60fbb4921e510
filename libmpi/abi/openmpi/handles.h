/* A predefined handle of Open MPI's is the address of an object, whose first word here is its
 * standard value. Any other is odd, and has that value above the low bit. */
#pragma once

#define HIDDEN __attribute__((visibility("hidden")))

/* The objects' addresses, by their standard values. */
extern HIDDEN const void *const covey_objects[PREDEFINED];

/* Where the objects lie: in this library, or in the executable, which takes copies of those it names. */
extern HIDDEN struct span { uintptr_t start, length; } covey_spans[2];

/* A handle that a call ignores may hold anything, so it is not followed on trust. */
__attribute__((always_inline)) static inline intptr_t in_handle(uintptr_t h) {
    if (__builtin_expect(h & 1, 1)) return h >> 1;
    bool object = h - covey_spans[0].start < covey_spans[0].length || h - covey_spans[1].start < covey_spans[1].length;
    return object ? *(const intptr_t *)h : 0;
}

static inline intptr_t out_handle(uintptr_t h) {
    return h < PREDEFINED && covey_objects[h] ? (intptr_t)covey_objects[h] : (intptr_t)(h << 1 | 1);
}

#define CONVERSIONS(kind)                                                   \
    static inline intptr_t in_##kind(foreign_##kind h) { return in_handle(h); } \
    static inline foreign_##kind out_##kind(intptr_t h) { return out_handle(h); }

static inline uint64_t status_bytes(const foreign_Status *s) { return s->bytes; }
static inline int status_cancelled(const foreign_Status *s) { return s->cancelled; }
static inline void set_status_bytes(foreign_Status *s, uint64_t bytes) { s->bytes = bytes; }
static inline void set_status_cancelled(foreign_Status *s, int flag) { s->cancelled = flag; }
