/* What only Open MPI's C++ library has. */
#include <dlfcn.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

#include "classes.h"

#pragma GCC visibility push(default)

/* See openmpi/calls.inc. */
extern "C" covey_adapter *covey_cxx_reduce;
extern "C" void (*covey_cxx_throw)(int code);

namespace MPI {

Comm_Null COMM_NULL;
void *BOTTOM = MPI_BOTTOM, *IN_PLACE = MPI_IN_PLACE;
int mpi_errno;

Comm::Comm() {}
Comm::Comm(const Comm_Null &null) : Comm_Null(null) {}

void File::Close() { MPI_File_close(&handle); }

/* MPI::Init calls this. The work is done as the library loads, for programs that call MPI_Init. */
void InitializeIntercepts() {}

struct Exception {
    int code;
    char *string = new char[MPI_MAX_ERROR_STRING]();
    int error_class = MPI_ERR_UNKNOWN;

    explicit Exception(int c) : code(c) {
        int length;
        PMPI_Error_string(code, string, &length);
        PMPI_Error_class(code, &error_class);
    }
    Exception(const Exception &other) : Exception(other.code) {}
    ~Exception() { delete[] string; }
};

} // namespace MPI

extern "C" {
void ompi_mpi_cxx_op_intercept(void *in, void *inout, int *count, MPI_Datatype *type, MPI::User_function *function) { function(in, inout, *count, *type); }
int ompi_mpi_cxx_grequest_query_fn_intercept(void *state, MPI_Status *status) { return query_generalized(state, status); }
int ompi_mpi_cxx_grequest_free_fn_intercept(void *state) { return free_generalized(state); }
int ompi_mpi_cxx_grequest_cancel_fn_intercept(void *state, int complete) { return cancel_generalized(state, complete); }
}

#pragma GCC visibility pop

/* Open MPI can be built without exceptions, and Debian's is. Its programs then read MPI::mpi_errno, or go
 * on after an error, and nothing in a program tells which kind it was built for. So this library follows
 * the system's own, which lies beside the C library, and throws if there is none. */
static bool system_library_lacks_exceptions() {
    Dl_info libc;
    if (!dladdr(stderr, &libc)) return false;
    std::string folder = libc.dli_fname;
    std::ifstream file(folder.substr(0, folder.rfind('/')) + "/libmpi_cxx.so.40", std::ios::binary);
    std::string content(std::istreambuf_iterator<char>(file), {});
    return !content.empty() && content.find("__cxa_allocate_exception") == std::string::npos;
}

static void throw_exception(int code) {
    static const bool lacking = system_library_lacks_exceptions();
    MPI::mpi_errno = code;
    if (!lacking) throw MPI::Exception(code);
    fputs("covey: the system's Open MPI was built without C++ exceptions, so none is thrown; the error is in MPI::mpi_errno\n", stderr);
}

__attribute__((constructor)) static void tell_c() {
    covey_cxx_reduce = reduce_in_cxx;
    covey_cxx_throw = throw_exception;
}
