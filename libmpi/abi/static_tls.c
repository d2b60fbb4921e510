/* The part of the loader's auditor (redirect.c) that makes room for thread-local storage (TLS).
 *
 * Without an auditor, glibc loads a program's libraries and then sizes the first thread's TLS to fit
 * them. With one it sizes the TLS first (glibc's bug 31991), and the libraries get only the spare room
 * that is meant for dlopen. jemalloc's and ThreadSanitizer's variables do not fit in that. So when the
 * libraries need more, the process executes itself again with a tunable that asks for as much. That
 * happens before any of its code has run. */
#include "auditor.h"

#if defined(__x86_64__) || defined(__aarch64__)

/* vector_pointer returns the word of the thread's control block that points to its vector of TLS modules. */
#ifdef __x86_64__
#define STATIC_TLS_RELOCATION R_X86_64_TPOFF64
static void *vector_pointer(void) {
    void **block;
    __asm__("mov %%fs:0, %0" : "=r"(block));
    return block + 1;
}
#else
#define STATIC_TLS_RELOCATION R_AARCH64_TLS_TPREL
static void *vector_pointer(void) { return __builtin_thread_pointer(); }
#endif

/* The libraries may have this much of the spare room, which is 1952 bytes by default. */
enum { SPARE = 768 };

#define TUNABLES "GLIBC_TUNABLES="
#define OPTIONAL "glibc.rtld.optional_static_tls="
#define GRANTED TUNABLES "covey.static_tls=" /* glibc ignores a tunable that it does not know */

static char **environment;
static char **grant; /* the entry that the restart added, or null */
static const struct link_map *program;
static bool started;                 /* the libraries that the program starts with are all loaded */
static bool under_valgrind;          /* which would let the new image run unchecked */
static unsigned long optional = 512; /* the user's value of the tunable, or its default */
static unsigned long granted, needed, modules;

static unsigned long read_number(const char *text) {
    unsigned long number = 0, base = after(text, "0x") ? 16 : 10;
    for (text += base == 16 ? 2 : 0; *text && *text != ':'; text++) number = number * base + (*text <= '9' ? *text - '0' : (*text | 32) - 'a' + 10);
    return number;
}

static char *write_number(char *to, unsigned long number) {
    if (number >= 10) to = write_number(to, number / 10);
    *to = '0' + number % 10;
    return to + 1;
}

__attribute__((constructor)) static void read_environment(int argc, char **argv, char **entries) {
    (void)argc, (void)argv;
    for (environment = entries; *entries; entries++) {
        const char *ours = after(*entries, GRANTED), *theirs = after(*entries, TUNABLES) ? after_first(*entries, OPTIONAL) : NULL;
        if (ours) {
            granted = read_number(ours);
            grant = entries;
        } else if (theirs) {
            optional = read_number(theirs);
        } else if (after(*entries, "LD_PRELOAD=") && after_first(*entries, "/vgpreload_")) {
            under_valgrind = true;
        }
    }
}

static long read_file(const char *name, void *to, long size, long offset) {
    long fd = system_call(SYS_openat, AT_FDCWD, (long)name, O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0) return fd;
    long length = system_call(SYS_pread64, fd, (long)to, size, offset);
    system_call(SYS_close, fd, 0, 0, 0);
    return length;
}

static bool read_header(const char *name, ElfW(Ehdr) *header) {
    header->e_ident[0] = 0;
    return read_file(name, header, sizeof *header, 0) == sizeof *header && after((char *)header->e_ident, ELFMAG);
}

/* Returns the most room that a library's TLS can take. */
static unsigned long tls_size(const struct link_map *library) {
    static ElfW(Ehdr) header;
    static ElfW(Phdr) segments[64];
    if (!read_header(library->l_name, &header)) return 0;
    long count = read_file(library->l_name, segments, sizeof segments, header.e_phoff) / (long)sizeof *segments;
    for (long i = 0; i < count && i < header.e_phnum; i++)
        if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
    return 0;
}

/* Whether user's code expects a variable of the library's at a fixed offset from the thread pointer. */
static bool needs_static_tls(const struct link_map *user, const struct link_map *library) {
    const ElfW(Rela) *relocations = dynamic_table(user, DT_RELA);
    const ElfW(Sym) *symbols = dynamic_table(user, DT_SYMTAB);
    const char *names = dynamic_table(user, DT_STRTAB);
    size_t count = dynamic_value(user, DT_RELASZ) / sizeof *relocations;
    for (size_t i = dynamic_value(user, DT_RELACOUNT); i < count; i++) {
        if (ELF64_R_TYPE(relocations[i].r_info) != STATIC_TLS_RELOCATION) continue;
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        if (symbol ? find_symbol(library, names + symbols[symbol].st_name) != NULL : user == library) return true;
    }
    return false;
}

/* Returns the file that the kernel runs. It is the name that was given to execve, on which the process's
 * own name depends, unless that was a script or the loader. */
static const char *executable(char **auxiliary) {
    static char target[PATH_MAX];
    static ElfW(Ehdr) header;
    const char *given = NULL;
    bool interpreted = false;
    for (const ElfW(auxv_t) *entry = (void *)auxiliary; entry->a_type != AT_NULL; entry++) {
        if (entry->a_type == AT_EXECFN) given = (char *)entry->a_un.a_val;
        if (entry->a_type == AT_BASE) interpreted = entry->a_un.a_val != 0;
    }
    if (given && interpreted && read_header(given, &header)) return given;
    return read_link("/proc/self/exe", target) ? target : "";
}

/* It returns only if it fails, and the loader then reports the lack of room. */
static void restart(long room) {
    static char tunables[128];
    char line[room];
    long length = read_file("/proc/self/cmdline", line, room, 0), words = 0, variables = 0;
    if (length == room) restart(4 * room);
    if (length == room || length <= 0) return;
    for (long i = 0; i < length; i++) words += !line[i];
    while (environment[variables]) variables++;

    char *arguments[words + 1], *entries[variables + 2];
    for (long i = 0, word = 0; i < length && word < words; i++)
        if (i == 0 || !line[i - 1]) arguments[word++] = line + i;
    arguments[words] = NULL;
    /* glibc reads every entry of this name, so the user's tunables stay. */
    write_number(copy(write_number(copy(tunables, GRANTED), needed), ":" OPTIONAL), optional + needed);
    for (long i = 0; i < variables; i++) entries[i] = environment[i];
    entries[variables] = tunables;
    entries[variables + 1] = NULL;
    system_call(SYS_execve, (long)executable(environment + variables + 1), (long)arguments, (long)entries, 0);
}

/* The first thread's vector of TLS modules was sized too early as well, and has room for 14. glibc would
 * grow it with its own early allocator and later pass it to the program's realloc, which a sanitizer refuses.
 * So the thread gets a longer one. An entry has two words, and the one before the first has the length. */
static void lengthen_vector(void) {
    enum { LENGTH = 2048 };
    static struct entry { size_t value, to_free; } longer[LENGTH + 2];
    struct entry **vector = vector_pointer();
    size_t length = (*vector)[-1].value;
    if (length >= LENGTH) return;
    for (size_t i = 0; i <= length; i++) longer[i + 1] = (*vector)[i];
    longer[0].value = LENGTH;
    *vector = longer + 1;
}

/* The loader calls this for the program and then for each library, before it relocates any. */
EXPORT unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
    (void)cookie;
    if (started || space != LM_ID_BASE) return 0;
    if (!program) program = object;
    unsigned long size = object == program ? 0 : tls_size(object);
    if (size == 0) return 0;
    modules++;
    if (modules == 8) lengthen_vector();
    if (needs_static_tls(object, object) || needs_static_tls(program, object)) needed += size;
    if (needed > granted + SPARE && !under_valgrind) restart(4096);
    return 0;
}

EXPORT void la_activity(uintptr_t *cookie, unsigned activity) {
    if (started || activity != LA_ACT_CONSISTENT || *cookie != (uintptr_t)program) return;
    started = true;
    /* Children must not inherit the tunable. The list keeps its length, since the auxiliary vector follows it. */
    if (grant) *grant = "COVEY_RESTARTED=1";
}

#endif
