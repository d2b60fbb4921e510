// The C++ bindings of MPI-2. It is compiled with another implementation's header, and run on 2 ranks.
// An argument says that MPI::ERRORS_THROW_EXCEPTIONS is to throw.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(x) ((x) ? (void)0 : (std::fprintf(stderr, "bindings.cc:%d: %s\n", __LINE__, #x), std::exit(1)))

// A call on the result goes through the object's virtual table, which for a predefined object is the library's.
template <class T> static T &opaque(T &object) {
    T *volatile pointer = &object;
    return *pointer;
}

static MPI::Intracomm &world = opaque(MPI::COMM_WORLD);

static void messages() {
    int rank = world.Get_rank(), got = -1;
    MPI::Status status;
    MPI::Request request = world.Irecv(&got, 1, MPI::INT, MPI::ANY_SOURCE, MPI::ANY_TAG);
    world.Send(&rank, 1, MPI::INT, 1 - rank, 7);
    opaque(request).Wait(status);
    CHECK(got == 1 - rank && status.Get_tag() == 7 && opaque(status).Get_count(MPI::INT) == 1 && request == MPI::REQUEST_NULL);
    MPI::Prequest persistent = world.Send_init(&rank, 1, MPI::INT, 1 - rank, 8);
    opaque(persistent).Start();
    world.Recv(&got, 1, MPI::INT, 1 - rank, 8);
    persistent.Wait();
    persistent.Free();

    int out[2] = {rank, rank}, in[2], ones[2] = {1, 1}, places[2] = {0, sizeof(int)};
    MPI::Datatype types[2] = {MPI::INT, MPI::INT};
    world.Alltoallw(out, ones, places, types, in, ones, places, types);
    CHECK(in[0] == 0 && in[1] == 1);
    world.Allreduce(MPI::IN_PLACE, out, 1, MPI::INT, MPI::SUM);
    CHECK(out[0] == 1);
}

static void datatypes() {
    MPI::Datatype vector = opaque(MPI::INT).Create_vector(2, 1, 2), part;
    opaque(vector).Commit();
    int values[3] = {1, 2, 3}, integers[3], packed[2], position = 0;
    MPI::Aint lower, extent;
    vector.Get_extent(lower, extent);
    opaque(vector).Get_contents(3, 0, 1, integers, NULL, &part);
    CHECK(extent == sizeof values && integers[2] == 2 && part == MPI::INT);
    vector.Pack(values, 1, packed, sizeof packed, position, world);
    position = 0;
    opaque(MPI::INT).Unpack(packed, sizeof packed, values, 2, position, world);
    CHECK(values[1] == 3);
    vector.Free();
    CHECK(opaque(MPI::DOUBLE_COMPLEX).Get_size() == 16 && opaque(MPI::TWOINT).Get_size() == 8 && opaque(MPI::BOOL).Get_size() == 1);
}

static int deleted;

static int copy_from_a_grid(const MPI::Comm &comm, int, void *state, void *, void *out, bool &keep) {
    keep = dynamic_cast<const MPI::Cartcomm *>(&comm) != NULL;
    *static_cast<void **>(out) = state;
    return MPI::SUCCESS;
}

static int count_deletion(MPI::Comm &, int, void *, void *) { return deleted++, MPI::SUCCESS; }

static void topologies_and_attributes() {
    int dims[2] = {2, 1}, coords[2];
    bool periods[2] = {false, true}, remain[2] = {true, false};
    MPI::Cartcomm grid = world.Create_cart(2, dims, periods, false);
    periods[1] = false;
    opaque(grid).Get_topo(2, dims, periods, coords);
    CHECK(periods[1] && coords[0] == world.Get_rank() && opaque(grid).Sub(remain).Get_size() == 2);
    int key = MPI::Comm::Create_keyval(copy_from_a_grid, count_deletion, &deleted);
    grid.Set_attr(key, NULL);
    MPI::Comm &copy = opaque(grid).Clone();
    void *value;
    CHECK(copy.Get_topology() == MPI::CART && copy.Get_attr(key, &value) && value == &deleted);
    copy.Free();
    delete &copy;
    CHECK(deleted == 1);
}

template <int factor> static void add_times(const void *in, void *inout, int count, const MPI::Datatype &type) {
    CHECK(count == 1 && type.Get_size() == sizeof(int));
    *static_cast<int *>(inout) += factor * *static_cast<const int *>(in);
}

static void reductions() {
    MPI::Op twice, thrice;
    twice.Init(add_times<2>, false);
    thrice.Init(add_times<3>, false);
    int one = 1, three, four;
    world.Allreduce(&one, &three, 1, MPI::INT, twice);
    world.Allreduce(&one, &four, 1, MPI::INT, thrice);
    CHECK(three == 3 && four == 4 && !twice.Is_commutative());
    twice.Free();
}

static int query(void *, MPI::Status &status) { return status.Set_tag(5), MPI::SUCCESS; }
static int release(void *state) { return ++*static_cast<int *>(state), MPI::SUCCESS; }
static int cancel(void *, bool) { return MPI::SUCCESS; }

static void generalized_requests() {
    int freed = 0;
    MPI::Status status;
    MPI::Grequest request = MPI::Grequest().Start(query, release, cancel, &freed);
    request.Complete();
    request.Wait(status);
    CHECK(status.Get_tag() == 5 && freed == 1);
}

static int heard;
static void hear(MPI::Comm &comm, int *code, ...) { heard = comm.Get_size() == 2 ? *code : -1; }

static void errors(bool throws) {
    MPI::Intracomm comm = world.Dup();
    comm.Set_errhandler(MPI::Comm::Create_errhandler(hear));
    comm.Send(NULL, 0, MPI::INT, 99, 0);
    CHECK(heard == MPI::ERR_RANK);

    world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    MPI::Intracomm heir = world.Dup();
    CHECK(heir.Get_errhandler() == MPI::ERRORS_THROW_EXCEPTIONS);
    MPI::Comm *both[] = {&world, &heir};
    for (int i = 0; i < 2; i++) {
        try {
            both[i]->Send(NULL, 0, MPI::INT, 99, 0);
            CHECK(!throws);
#if defined OPEN_MPI && !OMPI_HAVE_CXX_EXCEPTION_SUPPORT
            CHECK(MPI::mpi_errno == MPI::ERR_RANK);
#endif
        } catch (MPI::Exception &e) {
            CHECK(throws && e.Get_error_class() == MPI::ERR_RANK && std::strstr(e.Get_error_string(), "99"));
        }
    }
}

int main(int argc, char **argv) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI::Init(argc, argv);
    messages();
    datatypes();
    topologies_and_attributes();
    reductions();
    generalized_requests();
    errors(argc > 1);
    MPI_Get_library_version(version, &length);
    if (world.Get_rank() == 0) std::printf("%d ranks on %s\n", world.Get_size(), version);
    MPI::Finalize();
}
