/* What only MPICH's C++ library has. Its C functions return errors, and C++ throws afterwards. */
#include "classes.h"

#pragma GCC visibility push(default)
namespace MPI {

struct Nullcomm : Comm {
    Nullcomm() : Comm(MPI_COMM_NULL) {}
    Nullcomm &Clone() const override { return *new Nullcomm; }
} COMM_NULL;

struct Exception {
    int code;
    char string[MPI_MAX_ERROR_STRING] = ""; /* the program fills it */
    explicit Exception(int c) : code(c) {}
    virtual ~Exception() {}
};

extern const int COMBINER_HVECTOR_INTEGER = 5, COMBINER_HINDEXED_INTEGER = 8, COMBINER_STRUCT_INTEGER = 11;

void Init() { check(COMM_WORLD, MPI_Init(nullptr, nullptr)); }
void Init(int &argc, char **&argv) { check(COMM_WORLD, MPI_Init(&argc, &argv)); }

int Init_thread(int required) {
    check(COMM_WORLD, MPI_Init_thread(nullptr, nullptr, required, &required));
    return required;
}

int Init_thread(int &argc, char **&argv, int required) {
    check(COMM_WORLD, MPI_Init_thread(&argc, &argv, required, &required));
    return required;
}

double Wtime() { return MPI_Wtime(); }
double Wtick() { return MPI_Wtick(); }
void Pcontrol(int level, ...) { MPI_Pcontrol(level); }

int Detach_buffer(void *&buffer) {
    int size = 0;
    check(COMM_WORLD, MPI_Buffer_detach(&buffer, &size));
    return size;
}

void *Alloc_mem(MPI_Aint size, const Info &info) {
    void *memory = nullptr;
    check(COMM_WORLD, MPI_Alloc_mem(size, info.handle, &memory));
    return memory;
}

Intercomm Comm::Get_parent() {
    Intercomm parent;
    check(COMM_WORLD, MPI_Comm_get_parent(&parent.handle));
    return parent;
}

Intercomm Comm::Join(int fd) {
    Intercomm joined;
    check(COMM_WORLD, MPI_Comm_join(fd, &joined.handle));
    return joined;
}

Grequest Grequest::Start(int (*query)(void *, Status &), int (*free)(void *), int (*cancel)(void *, bool), void *state) {
    Generalized *callbacks = new Generalized{state, query, free, cancel};
    check(*this, MPI_Grequest_start(query_generalized, free_generalized, cancel_generalized, callbacks, &handle));
    return *this;
}

/* The program's inline functions call these after an error. */

void Comm::Call_errhandler(int code) const {
    check(*this, code);
    MPI_Comm_call_errhandler(handle == MPI_COMM_NULL ? MPI_COMM_WORLD : handle, code);
}

void Win::Call_errhandler(int code) const {
    if (handle == MPI_WIN_NULL) return COMM_WORLD.Call_errhandler(code);
    check(*this, code);
    MPI_Win_call_errhandler(handle, code);
}

void File::Call_errhandler(int code) const {
    check(*this, code);
    MPI_File_call_errhandler(handle, code);
}

void MPIR_Call_world_errhand(int code) { COMM_WORLD.Call_errhandler(code); }

} // namespace MPI
#pragma GCC visibility pop

template <class Handle> static void throw_if_asked(int (*get_errhandler)(Handle, MPI_Errhandler *), Handle object, int code) {
    MPI_Errhandler handler;
    if (code == MPI_SUCCESS || get_errhandler(object, &handler) != MPI_SUCCESS) return;
    if (handler == MPI_ERRORS_THROW_EXCEPTIONS) throw MPI::Exception(code);
    PMPI_Errhandler_free(&handler);
}

void check(const MPI::Comm &comm, int code) {
    throw_if_asked(PMPI_Comm_get_errhandler, comm.handle == MPI_COMM_NULL ? MPI_COMM_WORLD : comm.handle, code);
}

void check(const MPI::Win &win, int code) {
    if (win.handle == MPI_WIN_NULL) return check(MPI::COMM_WORLD, code);
    throw_if_asked(PMPI_Win_get_errhandler, win.handle, code);
}

void check(const MPI::File &file, int code) { throw_if_asked(PMPI_File_get_errhandler, file.handle, code); }
