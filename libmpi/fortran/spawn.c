/* The arrays of strings that start new processes. Only the root's are looked at. */
#include "fortran.h"

static bool is_root(int root, MPI_Comm comm) {
    int rank;
    return comm != MPI_COMM_NULL && PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}

static struct text element(struct text array, size_t index) { return (struct text){array.start + index * array.length, array.length}; }

static bool is_blank(struct text text) {
    OWNED char *word = c_word(text);
    return !*word;
}

/* Returns the first count strings that lie a stride apart, and then a null. */
static char **c_words(struct text array, size_t stride, size_t count) {
    char **words = allocate(count + 1, sizeof *words);
    for (size_t i = 0; i < count; i++) words[i] = c_word(element(array, i * stride));
    return words;
}

static char **c_arguments(struct text array, size_t stride) {
    size_t count = 0;
    while (!is_blank(element(array, count * stride))) count++;
    return c_words(array, stride, count);
}

static void free_words(char **words) {
    for (char **word = words; word && *word; word++) free(*word);
    free(words);
}

int fortran_Comm_spawn(CALL(Comm_spawn), const char *command, struct text argv, int maxprocs, MPI_Info info, int root, MPI_Comm comm,
                       MPI_Comm *intercomm, int *errcodes) {
    char **words = !F_IS(ARGV_NULL, argv.start) && is_root(root, comm) ? c_arguments(argv, 1) : NULL;
    int code = call(command, words ? words : MPI_ARGV_NULL, maxprocs, info, root, comm, intercomm, errcodes);
    free_words(words);
    return code;
}

int fortran_Comm_spawn_multiple(CALL(Comm_spawn_multiple), int count, struct text commands, struct text argvs, const int *maxprocs, const MPI_Fint *infos,
                                int root, MPI_Comm comm, MPI_Comm *intercomm, int *errcodes) {
    size_t n = count > 0 && is_root(root, comm) ? count : 0;
    bool has_arguments = !F_IS(ARGVS_NULL, argvs.start);
    char **names = c_words(commands, 1, n);
    OWNED char ***lists = allocate(n, sizeof *lists);
    OWNED MPI_Info *hints = allocate(n, sizeof *hints);
    for (size_t i = 0; i < n; i++) {
        hints[i] = F2C(Info, infos[i]);
        if (has_arguments) lists[i] = c_arguments(element(argvs, i), n);
    }
    int code = call(count, names, has_arguments ? lists : MPI_ARGVS_NULL, maxprocs, hints, root, comm, intercomm, errcodes);
    for (size_t i = 0; i < n; i++) free_words(lists[i]);
    free_words(names);
    return code;
}
