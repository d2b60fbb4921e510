/* The part of calls.c that only Open MPI's ABI has. */

/* The C++ library sets these as it loads. */
COVEY_EXPORT covey_adapter *covey_cxx_reduce;
COVEY_EXPORT void (*covey_cxx_throw)(int code);

/* MPI::Op::Init calls this after MPI_Op_create. Every C++ file that includes Open MPI 4's mpi.h imports it. */
COVEY_EXPORT void ompi_op_set_cxx_callback(foreign_Op op, uintptr_t function) {
    if (!covey_cxx_reduce) lacking(__func__);
    else PMPI_Op_set_function((MPI_Op)in_Op(op), (void *)covey_adapt(covey_adapt(function, covey_cxx_reduce), adapt_User_function));
}

static void throw_exception(MPI_Comm *object, int *code, ...) {
    (void)object;
    if (covey_cxx_throw) covey_cxx_throw(out_error(*code));
}

/* The core hears of the ABI once a call has started it. */
static int started(int code) {
    if (!code) PMPI_Follow_open_mpi(throw_exception);
    return code;
}

FOREIGN(int, Init, int *argc, char ***argv) { return started(translated_Init(argc, argv)); }

FOREIGN(int, Init_thread, int *argc, char ***argv, int required, int *provided) {
    return started(translated_Init_thread(argc, argv, required, provided));
}

FOREIGN(int, Session_init, foreign_Info info, foreign_Errhandler errhandler, foreign_Session *session) {
    return started(translated_Session_init(info, errhandler, session));
}

/* Returns hwloc's name for one of Open MPI's own types of split, or null. The only cache that Covey knows is L3. */
static const char *hardware_of(int split_type) {
    switch (split_type) {
    case FOREIGN_OMPI_COMM_TYPE_HWTHREAD: return "PU";
    case FOREIGN_OMPI_COMM_TYPE_CORE:
    case FOREIGN_OMPI_COMM_TYPE_L1CACHE:
    case FOREIGN_OMPI_COMM_TYPE_L2CACHE: return "Core";
    case FOREIGN_OMPI_COMM_TYPE_L3CACHE: return "L3Cache";
    case FOREIGN_OMPI_COMM_TYPE_SOCKET: return "Package";
    case FOREIGN_OMPI_COMM_TYPE_NUMA: return "NUMANode";
    case FOREIGN_OMPI_COMM_TYPE_BOARD:
    case FOREIGN_OMPI_COMM_TYPE_HOST:
    case FOREIGN_OMPI_COMM_TYPE_CU: return "Machine";
    case FOREIGN_OMPI_COMM_TYPE_CLUSTER: return "Cluster";
    }
    return NULL;
}

FOREIGN(int, Comm_split_type, foreign_Comm comm, int split_type, int key, foreign_Info info, foreign_Comm *newcomm) {
    const char *hardware = hardware_of(split_type);
    if (!hardware || !valid(newcomm)) return translated_Comm_split_type(comm, split_type, key, info, newcomm);
    MPI_Comm part;
    int code = PMPI_Comm_split_hardware((MPI_Comm)in_Comm(comm), hardware, key, (MPI_Info)in_Info(info), &part);
    if (!code) *newcomm = out_Comm((intptr_t)part);
    return out_error(code);
}
