/* Refuses a process that has loaded another MPI library beside this one. The loader would give each
 * caller whichever it finds first, so handles would reach the wrong library, or the other would
 * start as a job of one rank.
 *
 * This library looks as it loads, so no order of linking or loading hides one that is there
 * already. Nothing tells it of a later dlopen, so it looks again as it loads the core, on every
 * error, and at exit. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "front.h"

/* Returns the table that an entry of a library's dynamic section points to, or null. */
static const void *dynamic_table(const struct dl_phdr_info *library, ElfW(Sxword) tag) {
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (const void *)(library->dlpi_addr + segment->p_vaddr); entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag != tag) continue;
            bool relocated = entry->d_un.d_ptr >= library->dlpi_addr; /* not in a read-only section */
            return (const void *)(entry->d_un.d_ptr + (relocated ? 0 : library->dlpi_addr));
        }
    }
    return NULL;
}

/* Looks a name up in a library's own GNU hash table. dlsym would need dlopen, which runs the
 * constructors of a library that is still loading out of their order. */
static bool defines(const struct dl_phdr_info *library, const char *name) {
    const struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
        ElfW(Addr) filter[];
    } *table = dynamic_table(library, DT_GNU_HASH);
    if (!table || table->buckets == 0) return false;
    const ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words), *chains = buckets + table->buckets;
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++) hash = hash * 33 + (unsigned char)*c;
    for (uint32_t i = buckets[hash % table->buckets]; i != 0; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0) return true;
        if (chains[i - table->first_symbol] & 1) break; /* the last of its bucket */
    }
    return false;
}

/* Returns the ABI that a library implements, or null if it is no MPI. A profiler may define PMPI_Init
 * too, but not what the ABI's header refers to. A program holds copies of that, and is left out. */
static const char *abi_of(const struct dl_phdr_info *library) {
    if (!library->dlpi_name[0] || !defines(library, "PMPI_Init")) return NULL;
    if (defines(library, "ompi_mpi_comm_world")) return "Open MPI's ABI";
    if (strncmp(basename(library->dlpi_name), "libmpi_abi", strlen("libmpi_abi")) == 0) return "the standard ABI";
    if (defines(library, "MPIR_Dup_fn")) return "MPICH's ABI";
    return NULL;
}

enum { MOST_MPIS = 8 };

struct scan {
    unsigned long long loads; /* how many libraries the process has ever loaded */
    int count;
    struct mpi {
        const char *path, *abi;
        uintptr_t base;
    } mpis[MOST_MPIS];
};

/* The value of loads at the latest scan that found nothing wrong. */
static atomic_ullong loads_checked;

static int count_library(struct dl_phdr_info *library, size_t size, void *result) {
    (void)size;
    struct scan *scan = result;
    scan->loads = library->dlpi_adds;
    if (scan->loads == loads_checked) return 1;
    const char *abi = abi_of(library);
    if (abi) scan->mpis[scan->count++] = (struct mpi){library->dlpi_name, abi, library->dlpi_addr};
    return scan->count == MOST_MPIS;
}

static bool holds(const struct mpi *mpi, const void *address) {
    Dl_info place;
    return dladdr(address, &place) && (uintptr_t)place.dli_fbase == mpi->base;
}

/* Whether every call that is meant for the other library comes here and is understood, as when
 * mpirun --abi preloads this one in place of a library with another name. */
static bool replaces(const struct mpi *self, const struct mpi *other) {
    return strcmp(self->abi, other->abi) == 0 && holds(self, dlsym(dlopen(NULL, RTLD_LAZY), "PMPI_Get_version"));
}

static _Noreturn void refuse(const struct mpi *self, const struct mpi *other) {
    fflush(stdout);
    dprintf(STDERR_FILENO,
            "covey: this process has loaded two MPI libraries, and can use only one:\n"
            "  %s, with %s\n"
            "  %s, with %s\n"
            "Build the program and all the libraries and modules that it loads for one MPI. Covey's mpirun runs them\n"
            "whether that is Covey, Open MPI or MPICH, and its mpicc --abi builds for each.\n"
            "LD_DEBUG=files shows which file needs each library.\n",
            self->path, self->abi, other->path, other->abi);
    _exit(1);
}

__attribute__((constructor, destructor)) void covey_refuse_second_mpi(void) {
    struct scan scan = {0};
    dl_iterate_phdr(count_library, &scan);
    const struct mpi *end = scan.mpis + scan.count, *self = scan.mpis;
    while (self < end && !holds(self, &loads_checked)) self++;
    for (const struct mpi *other = scan.mpis; self < end && other < end; other++)
        if (other != self && !replaces(self, other)) refuse(self, other);
    loads_checked = scan.loads;
}
