/* For programs that run short of memory. */
#pragma once

#include <sys/resource.h>

#include "check.h"

/* Leaves room for so many bytes more than the process has mapped. */
static inline void limit_address_space(long room) {
    long pages;
    struct rlimit limit;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(statm && fscanf(statm, "%ld", &pages) == 1);
    fclose(statm);
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = pages * sysconf(_SC_PAGESIZE) + room;
    EQUAL(setrlimit(RLIMIT_AS, &limit), 0);
}
