/* The functions of another ABI: those that libmpi/gen translates, then the irregular ones. */
#include "../libcovey/caller.h"
#include "callbacks.h"

static int rank_in(foreign_Comm comm) {
    int rank = MPI_UNDEFINED;
    if (in_Comm(comm) != (intptr_t)MPI_COMM_NULL) PMPI_Comm_rank((MPI_Comm)in_Comm(comm), &rank);
    return rank;
}

static bool is_root(int root, foreign_Comm comm) { return rank_in(comm) == root; }

/* The number of blocks in an all-to-all. */
static int peers(foreign_Comm foreign) {
    MPI_Comm comm = (MPI_Comm)in_Comm(foreign);
    int inter, size = 0;
    if (comm == MPI_COMM_NULL || PMPI_Comm_test_inter(comm, &inter)) return 0;
    (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size);
    return size;
}

/* The same for one among neighbours. */
static int neighbors(foreign_Comm foreign, bool sending) {
    MPI_Comm comm = (MPI_Comm)in_Comm(foreign);
    int topology, in = 0, out = 0, weighted;
    if (comm == MPI_COMM_NULL || PMPI_Topo_test(comm, &topology)) return 0;
    if (topology == MPI_CART) return PMPI_Cartdim_get(comm, &in) ? 0 : 2 * in;
    if (topology == MPI_GRAPH) return PMPI_Graph_neighbors_count(comm, rank_in(foreign), &in) ? 0 : in;
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    return sending ? out : in;
}

/* A program that binds every symbol as it loads needs these to exist, even if it never calls them. */
__attribute__((noinline)) static int lacking(const char *name) {
    int initialized;
    fprintf(stderr, "covey: %s is an extension of " FOREIGN_NAME "'s that Covey does not have\n", name);
    if (PMPI_Initialized(&initialized) || !initialized) exit(1);
    PMPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_UNSUPPORTED_OPERATION);
    return FOREIGN_ERR_UNSUPPORTED_OPERATION;
}

#define LACKING(name)                                         \
    COVEY_EXPORT int lacking_##name(void) __asm__("P" #name);  \
    int lacking_##name(void) { return lacking(#name); }       \
    COVEY_EXPORT int weak_##name(void) __asm__(#name) __attribute__((weak, alias("P" #name)));

#include "calls.h"
#if __has_include("calls.inc")
#include "calls.inc" /* those that only this ABI needs by hand */
#endif

static int answer_both(int code, int *first, int first_value, int *second, int second_value) {
    if (code) return code;
    *first = first_value;
    *second = second_value;
    return MPI_SUCCESS;
}

FOREIGN(int, Get_version, int *version, int *subversion) {
    return answer_both(translated_Get_version(version, subversion), version, FOREIGN_VERSION, subversion, FOREIGN_SUBVERSION);
}

/* mpi4py tells the ABIs apart by this. */
FOREIGN(int, Abi_get_version, int *major, int *minor) { return answer_both(translated_Abi_get_version(major, minor), major, -1, minor, -1); }

/* MPI.jl chooses an ABI by how this starts. */
FOREIGN(int, Get_library_version, char *version, int *resultlen) {
    if (!valid(version) || !valid(resultlen)) return translated_Get_library_version(version, resultlen);
    *resultlen = sprintf(version, FOREIGN_BANNER "Covey %s, MPI %d.%d, " FOREIGN_NAME " ABI", COVEY_VERSION, MPI_VERSION, MPI_SUBVERSION);
    return MPI_SUCCESS;
}

/* The answer would name types that this ABI's programs lack. */
FOREIGN(int, Abi_get_fortran_info, foreign_Info *info) {
    int code = translated_Abi_get_fortran_info(info);
    return code || in_Info(*info) == (intptr_t)MPI_INFO_NULL ? code : foreign_Info_free(info);
}

/* Both ABIs have classes of their own, such as those for fault tolerance, and programs list them. */
static bool is_own_class(int code) { return code > 0 && code < FOREIGN_ERR_LASTCODE && code < 128 && in_class(code) < 0; }

FOREIGN(int, Error_class, int code, int *class) {
    if (!is_own_class(code) || !valid(class)) return translated_Error_class(code, class);
    *class = code;
    return MPI_SUCCESS;
}

FOREIGN(int, Error_string, int code, char *string, int *resultlen) {
    if (!is_own_class(code) || !valid(string) || !valid(resultlen)) return translated_Error_string(code, string, resultlen);
    *resultlen = sprintf(string, "error class %d of " FOREIGN_NAME "'s, which Covey does not raise", code);
    return MPI_SUCCESS;
}

/* Some predefined attributes point to constants. The program gets a pointer to this ABI's value. */
static int get_attr(int code, int keyval, int **value, const int *flag) {
    static const int ranks[] = {FOREIGN_PROC_NULL, FOREIGN_ANY_SOURCE}, small[] = {0, 1, 2, 3, 4};
    static _Atomic int last_code;
    if (code || !*flag) return code;
    switch (in_keyval(keyval)) {
    case MPI_HOST:
    case MPI_IO:
        if (**value < 0) *value = (int *)&ranks[**value == MPI_ANY_SOURCE];
        break;
    case MPI_LASTUSEDCODE:
        last_code = out_error(**value);
        *value = (int *)&last_code;
        break;
    case MPI_WIN_CREATE_FLAVOR: *value = (int *)&small[out_flavor(**value)]; break;
    case MPI_WIN_MODEL: *value = (int *)&small[out_model(**value)]; break;
    }
    return MPI_SUCCESS;
}

FOREIGN(int, Comm_get_attr, foreign_Comm comm, int keyval, void *value, int *flag) {
    return get_attr(translated_Comm_get_attr(comm, keyval, value, flag), keyval, value, flag);
}

FOREIGN(int, Attr_get, foreign_Comm comm, int keyval, void *value, int *flag) {
    return get_attr(translated_Attr_get(comm, keyval, value, flag), keyval, value, flag);
}

FOREIGN(int, Win_get_attr, foreign_Win win, int keyval, void *value, int *flag) {
    return get_attr(translated_Win_get_attr(win, keyval, value, flag), keyval, value, flag);
}

/* The integers that describe an array end with its order, and a darray's have more constants. */
static int get_contents(int code, foreign_Datatype datatype, int *integers) {
    MPI_Count count, ignored;
    int combiner;
    if (code || PMPI_Type_get_envelope_c((MPI_Datatype)in_Datatype(datatype), &count, &ignored, &ignored, &ignored, &combiner)) return code;
    if (combiner == MPI_COMBINER_SUBARRAY || combiner == MPI_COMBINER_DARRAY) integers[count - 1] = out_order(integers[count - 1]);
    if (combiner != MPI_COMBINER_DARRAY) return MPI_SUCCESS;
    int ndims = integers[2], *distribs = integers + count - 1 - 3 * ndims, *dargs = distribs + ndims;
    for (int i = 0; i < ndims; i++) {
        distribs[i] = out_distribution(distribs[i]);
        dargs[i] = out_darg(dargs[i]);
    }
    return MPI_SUCCESS;
}

FOREIGN(int, Type_get_contents, foreign_Datatype datatype, int max_integers, int max_addresses, int max_datatypes, int *integers,
        MPI_Aint *addresses, foreign_Datatype *datatypes) {
    int code = translated_Type_get_contents(datatype, max_integers, max_addresses, max_datatypes, integers, addresses, datatypes);
    return get_contents(code, datatype, integers);
}

FOREIGN(int, Type_get_contents_c, foreign_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses, MPI_Count max_counts,
        MPI_Count max_datatypes, int *integers, MPI_Aint *addresses, MPI_Count *counts, foreign_Datatype *datatypes) {
    int code = translated_Type_get_contents_c(datatype, max_integers, max_addresses, max_counts, max_datatypes, integers, addresses, counts, datatypes);
    return get_contents(code, datatype, integers);
}

/* The core gives each code as MPI_SUCCESS or MPI_ERR_SPAWN. */
static int spawned(int code, int *errcodes) {
    for (int i = covey_take_spawn_codes() - 1; i >= 0; i--) errcodes[i] = out_error(errcodes[i]);
    return code;
}

FOREIGN(int, Comm_spawn, const char *command, char **argv, int maxprocs, foreign_Info info, int root, foreign_Comm comm,
        foreign_Comm *intercomm, int *errcodes) {
    covey_take_spawn_codes(); /* those of a call in the standard ABI, or one that a handler left */
    return spawned(translated_Comm_spawn(command, argv, maxprocs, info, root, comm, intercomm, errcodes), errcodes);
}

FOREIGN(int, Comm_spawn_multiple, int count, char **commands, char ***argvs, const int *maxprocs, const foreign_Info *infos, int root,
        foreign_Comm comm, foreign_Comm *intercomm, int *errcodes) {
    covey_take_spawn_codes();
    return spawned(translated_Comm_spawn_multiple(count, commands, argvs, maxprocs, infos, root, comm, intercomm, errcodes), errcodes);
}

/* A variable's object is given by the address of its handle. Only communicators have variables. */
FOREIGN(int, T_pvar_handle_alloc, MPI_T_pvar_session session, int index, void *object, MPI_T_pvar_handle *handle, int *count) {
    int bind = 0;
    PMPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &bind, NULL, NULL, NULL);
    bool bound = bind == MPI_T_BIND_MPI_COMM && valid(object);
    return translated_T_pvar_handle_alloc(session, index, bound ? &(intptr_t){in_Comm(*(foreign_Comm *)object)} : object, handle, count);
}

/* A status has the same layout in C and in both of Fortran's forms. */
static int copy_status(const void *from, void *to) {
    if (!valid(from) || !valid(to)) return out_error(PMPI_Status_c2f(valid(from) ? &unset_status : from, NULL));
    memmove(to, from, sizeof(foreign_Status));
    return MPI_SUCCESS;
}

FOREIGN(int, Status_c2f, const void *from, void *to) { return copy_status(from, to); }
FOREIGN(int, Status_f2c, const void *from, void *to) { return copy_status(from, to); }
FOREIGN(int, Status_c2f08, const void *from, void *to) { return copy_status(from, to); }
FOREIGN(int, Status_f082c, const void *from, void *to) { return copy_status(from, to); }
FOREIGN(int, Status_f2f08, const void *from, void *to) { return copy_status(from, to); }
FOREIGN(int, Status_f082f, const void *from, void *to) { return copy_status(from, to); }
