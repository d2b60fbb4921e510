/* The predefined objects and the virtual functions, which are alike in both ABIs. */
#include "classes.h"

namespace {

/* The C form of an array of flags or objects. */
template <class T> class Array {
    T *elements;

public:
    explicit Array(int length) : elements(new T[length > 0 ? length : 0]()) {}
    Array(int length, const bool *flags) : Array(length) {
        for (int i = 0; i < length; i++) elements[i] = flags[i];
    }
    template <class Class> Array(int length, const Class *objects) : Array(length) {
        for (int i = 0; i < length; i++) elements[i] = objects[i].handle;
    }
    Array(const Array &) = delete;
    ~Array() { delete[] elements; }
    operator T *() const { return elements; }
};

template <class Class> Class &clone(const Class &original) {
    Class copy;
    check(original, MPI_Comm_dup(original.handle, &copy.handle));
    return *new Class(copy.handle);
}

} // namespace

#pragma GCC visibility push(default)
namespace MPI {

Intracomm COMM_WORLD(MPI_COMM_WORLD), COMM_SELF(MPI_COMM_SELF);
const char **ARGV_NULL, ***ARGVS_NULL;

#include "cxx_methods.h"

Intercomm &Intercomm::Clone() const { return clone(*this); }
Intracomm &Intracomm::Clone() const { return clone(*this); }
Cartcomm &Cartcomm::Clone() const { return clone(*this); }
Graphcomm &Graphcomm::Clone() const { return clone(*this); }

void Datatype::Get_contents(int max_integers, int max_addresses, int max_datatypes, int *integers, MPI_Aint *addresses, Datatype *datatypes) const {
    Array<MPI_Datatype> types(max_datatypes, datatypes);
    check(*this, MPI_Type_get_contents(handle, max_integers, max_addresses, max_datatypes, integers, addresses, types));
    for (int i = 0; i < max_datatypes; i++) datatypes[i].handle = types[i];
}

void Datatype::Unpack(const void *inbuf, int insize, void *outbuf, int count, int &position, const Comm &comm) const {
    check(comm, MPI_Unpack(inbuf, insize, &position, outbuf, count, handle, comm.handle));
}

void Comm::Alltoallw(const void *sendbuf, const int *sendcounts, const int *sdispls, const Datatype *sendtypes, void *recvbuf,
                     const int *recvcounts, const int *rdispls, const Datatype *recvtypes) const {
    int inter = 0, peers = 0;
    check(*this, PMPI_Comm_test_inter(handle, &inter));
    (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(handle, &peers);
    Array<MPI_Datatype> out(sendbuf == MPI_IN_PLACE ? 0 : peers, sendtypes), in(peers, recvtypes);
    check(*this, MPI_Alltoallw(sendbuf, sendcounts, sdispls, out, recvbuf, recvcounts, rdispls, in, handle));
}

Cartcomm Intracomm::Create_cart(int ndims, const int *dims, const bool *periods, bool reorder) const {
    Cartcomm grid;
    check(*this, MPI_Cart_create(handle, ndims, dims, Array<int>(ndims, periods), reorder, &grid.handle));
    return grid;
}

void Cartcomm::Get_topo(int maxdims, int *dims, bool *periods, int *coords) const {
    Array<int> flags(maxdims);
    check(*this, MPI_Cart_get(handle, maxdims, dims, flags, coords));
    for (int i = 0; i < maxdims; i++) periods[i] = flags[i];
}

Cartcomm Cartcomm::Sub(const bool *remain) const {
    Cartcomm part;
    check(*this, MPI_Cart_sub(handle, Array<int>(Get_dim(), remain), &part.handle));
    return part;
}

int Cartcomm::Map(int ndims, const int *dims, const bool *periods) const {
    int rank = MPI_UNDEFINED;
    check(*this, MPI_Cart_map(handle, ndims, dims, Array<int>(ndims, periods), &rank));
    return rank;
}

#ifdef OPEN_MPI /* In MPICH these are not virtual. */

Intercomm Intracomm::Spawn(const char *command, const char **argv, int maxprocs, const Info &info, int root) const {
    return Spawn(command, argv, maxprocs, info, root, MPI_ERRCODES_IGNORE);
}

Intercomm Intracomm::Spawn(const char *command, const char **argv, int maxprocs, const Info &info, int root, int *errcodes) const {
    Intercomm children;
    MPI_Comm_spawn(command, const_cast<char **>(argv), maxprocs, info.handle, root, handle, &children.handle, errcodes);
    return children;
}

Intercomm Intracomm::Spawn_multiple(int count, const char **commands, const char ***argvs, const int *maxprocs, const Info *infos, int root) const {
    return Spawn_multiple(count, commands, argvs, maxprocs, infos, root, MPI_ERRCODES_IGNORE);
}

Intercomm Intracomm::Spawn_multiple(int count, const char **commands, const char ***argvs, const int *maxprocs, const Info *infos, int root,
                                    int *errcodes) const {
    Intercomm children;
    MPI_Comm_spawn_multiple(count, const_cast<char **>(commands), const_cast<char ***>(argvs), maxprocs,
                            Array<MPI_Info>(Get_rank() == root ? count : 0, infos), root, handle, &children.handle, errcodes);
    return children;
}

#endif

} // namespace MPI
