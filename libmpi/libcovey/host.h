/* What the core asks of C. capi.Host describes each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { COVEY_LONG_DOUBLE_SIZE = sizeof(long double), COVEY_LONG_DOUBLE_ALIGN = _Alignof(long double) };

char **covey_environ(void);
const char *covey_library_path(void);
uint64_t covey_current_call(void);
int covey_backtrace(uintptr_t *returns, int room);
int covey_python_line(char *file, int room);
int covey_calls(void);
void covey_flush(void);
void covey_note_spawn_codes(int count);
void covey_refuse_second_mpi(void);
long covey_sleep(uintptr_t number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d);
bool covey_find_sanitizer(void);
bool covey_poisoned(uintptr_t address, uintptr_t size);
void covey_copy(uintptr_t to, uintptr_t from, uintptr_t size);
void covey_watch_exit(void);
uintptr_t covey_allocate(uintptr_t size, uintptr_t alignment);
void covey_reduce(uintptr_t function, bool large, uintptr_t in, uintptr_t inout, int64_t count, uintptr_t datatype);
int covey_invoke(uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f);
