/* The C callbacks that call C++'s: reductions, error handlers, attributes, generalized requests and
 * data representations. MPI never says when it is done with a key or a representation, so their state stays. */
#include "classes.h"

using namespace MPI;

namespace {

/* Calls use with the object for a handle. */
template <class Class> struct Wrap {
    template <class Use> static int call(decltype(Class::handle) handle, Use use) {
        Class object(handle);
        return use(object);
    }
};

/* A communicator's class depends on what it is. */
template <> struct Wrap<Comm> {
    template <class Use> static int call(MPI_Comm handle, Use use) {
        int inter = 0, topology = MPI_UNDEFINED;
        if (handle != MPI_COMM_NULL) PMPI_Comm_test_inter(handle, &inter);
        if (inter) return Wrap<Intercomm>::call(handle, use);
        if (handle != MPI_COMM_NULL) PMPI_Topo_test(handle, &topology);
        if (topology == MPI_CART) return Wrap<Cartcomm>::call(handle, use);
        if (topology == MPI_GRAPH) return Wrap<Graphcomm>::call(handle, use);
        return Wrap<Intracomm>::call(handle, use);
    }
};

template <class Class> int handle_error(uintptr_t function, intptr_t *args) {
    return Wrap<Class>::call(*(decltype(Class::handle) *)args[0], [=](Class &object) {
        ((void (*)(Class &, int *, ...))function)(object, (int *)args[1], args[2], args[3]);
        return MPI_SUCCESS;
    });
}

template <class Class, class Function>
Errhandler create_errhandler(int (*create)(Function *, MPI_Errhandler *), void (*function)(Class &, int *, ...)) {
    Errhandler handler;
    check(handler, create((Function *)covey_adapt((uintptr_t)function, handle_error<Class>), &handler.handle));
    return handler;
}

/* The callbacks of an attribute key. Of each pair at most one is set. */
template <class Class, class Value> struct Key {
    typedef decltype(Class::handle) Handle;
    int (*c_copy)(Handle, int, void *, void *, void *, int *);
    int (*c_delete)(Handle, int, void *, void *);
    int (*cxx_copy)(const Class &, int, void *, Value, void *, bool &);
    int (*cxx_delete)(Class &, int, void *, void *);
    void *state;

    static int copy(Handle handle, int keyval, void *self, void *in, void *out, int *flag) {
        const Key &key = *(Key *)self;
        *flag = 0;
        if (!key.cxx_copy) return key.c_copy ? key.c_copy(handle, keyval, key.state, in, out, flag) : MPI_SUCCESS;
        bool keep = false;
        int code = Wrap<Class>::call(handle, [&](Class &object) { return key.cxx_copy(object, keyval, key.state, in, out, keep); });
        *flag = keep;
        return code;
    }

    static int erase(Handle handle, int keyval, void *value, void *self) {
        const Key &key = *(Key *)self;
        if (!key.cxx_delete) return key.c_delete ? key.c_delete(handle, keyval, value, key.state) : MPI_SUCCESS;
        return Wrap<Class>::call(handle, [&](Class &object) { return key.cxx_delete(object, keyval, value, key.state); });
    }

    template <class Create> int create(Create function, int &keyval) const { return function(copy, erase, &keyval, new Key(*this)); }
};

/* Open MPI's C++ callbacks for data representations return nothing, and MPICH's return a code. */
template <class... Params, class... Args> int code_of(int (*function)(Params...), Args &&...args) { return function(args...); }
template <class... Params, class... Args> int code_of(void (*function)(Params...), Args &&...args) {
    function(args...);
    return MPI_SUCCESS;
}

template <class Result, class Offset> using Conversion = Result(void *, Datatype &, int, void *, Offset, void *);
template <class Result> using Extent = Result(const Datatype &, MPI_Aint &, void *);

template <class Result, class Offset> Datatype &as_taken_by(Conversion<Result, Offset> *, Datatype &type) { return type; }
inline MPI_Datatype &as_taken_by(MPI_Datarep_conversion_function *, Datatype &type) { return type.handle; }

template <class Read, class Write, class Result> struct Representation {
    Read *read;
    Write *write;
    Extent<Result> *extent;
    void *state;

    template <class Function, Function *Representation::*way>
    static int convert(void *user, MPI_Datatype handle, int count, void *file, MPI_Offset position, void *self) {
        const Representation &r = *(Representation *)self;
        Datatype type(handle);
        return code_of(r.*way, user, as_taken_by(r.*way, type), count, file, position, r.state);
    }

    static int measure(MPI_Datatype handle, MPI_Aint *extent, void *self) {
        const Representation &r = *(Representation *)self;
        return code_of(r.extent, Datatype(handle), *extent, r.state);
    }

    void enrol(const char *name) const {
        check(File(), MPI_Register_datarep(name, read ? convert<Read, &Representation::read> : nullptr,
                                           write ? convert<Write, &Representation::write> : nullptr, measure, new Representation(*this)));
    }
};

} // namespace

int reduce_in_cxx(uintptr_t function, intptr_t *args) {
    ((User_function *)function)((void *)args[0], (void *)args[1], *(int *)args[2], Datatype(*(MPI_Datatype *)args[3]));
    return MPI_SUCCESS;
}

int query_generalized(void *generalized, MPI_Status *status) {
    const Generalized &g = *(Generalized *)generalized;
    Status wrapped(*status);
    int code = g.query(g.state, wrapped);
    *status = wrapped.handle;
    return code;
}

int free_generalized(void *generalized) {
    Generalized g = *(Generalized *)generalized;
    delete (Generalized *)generalized;
    return g.free(g.state);
}

int cancel_generalized(void *generalized, int complete) {
    const Generalized &g = *(Generalized *)generalized;
    return g.cancel(g.state, complete);
}

#pragma GCC visibility push(default)
namespace MPI {

Errhandler Comm::Create_errhandler(void (*function)(Comm &, int *, ...)) { return create_errhandler(PMPI_Comm_create_errhandler, function); }
Errhandler Win::Create_errhandler(void (*function)(Win &, int *, ...)) { return create_errhandler(PMPI_Win_create_errhandler, function); }
Errhandler File::Create_errhandler(void (*function)(File &, int *, ...)) { return create_errhandler(PMPI_File_create_errhandler, function); }

void Op::Init(User_function *function, bool commute) {
    check(*this, PMPI_Op_create((MPI_User_function *)covey_adapt((uintptr_t)function, reduce_in_cxx), commute, &handle));
}

#define DATAREP(Read, Write, Result)                                                                           \
    void Register_datarep(const char *name, Read *read, Write *write, Extent<Result> *extent, void *state) { \
        Representation<Read, Write, Result>{read, write, extent, state}.enrol(name);                           \
    }

#ifdef OPEN_MPI

#define KEYS(Class, word, Value)                                                                                                   \
    int Class::do_create_keyval(MPI_##word##_copy_attr_function *c_copy, MPI_##word##_delete_attr_function *c_delete,              \
                                int (*copy)(const Class &, int, void *, Value, void *, bool &), int (*erase)(Class &, int, void *, void *), \
                                void *state, int &keyval) {                                                                        \
        return Key<Class, Value>{c_copy, c_delete, copy, erase, state}.create(MPI_##word##_create_keyval, keyval);                 \
    }

typedef Conversion<void, MPI_Offset> InCXX;
DATAREP(InCXX, InCXX, void)
DATAREP(InCXX, MPI_Datarep_conversion_function, void)
DATAREP(MPI_Datarep_conversion_function, InCXX, void)
DATAREP(MPI_Datarep_conversion_function, MPI_Datarep_conversion_function, void)

#else

#define KEYS(Class, word, Value)                                                                                                            \
    int Class::Create_keyval(int (*copy)(const Class &, int, void *, void *, void *, bool &), int (*erase)(Class &, int, void *, void *), \
                             void *state) {                                                                                                 \
        int keyval = MPI_KEYVAL_INVALID;                                                                                                    \
        check(COMM_WORLD, Key<Class, void *>{nullptr, nullptr, copy, erase, state}.create(MPI_##word##_create_keyval, keyval));             \
        return keyval;                                                                                                                      \
    }

/* Builds of MPICH differ in the type of an offset. */
typedef Conversion<int, long> WithLong;
typedef Conversion<int, long long> WithLongLong;
DATAREP(WithLong, WithLong, int)
DATAREP(WithLongLong, WithLongLong, int)

#endif

KEYS(Comm, Comm, void *)
KEYS(Datatype, Type, const void *)
KEYS(Win, Win, void *)

} // namespace MPI
