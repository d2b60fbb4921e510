/* MPI-2's C++ bindings, for programs that were compiled against Open MPI's or MPICH's header for them.
 *
 * Such a program has the inline functions itself. It takes from the library the predefined objects,
 * their virtual tables, and a few other functions. So a class here has the peer's name, layout and order
 * of virtual functions. libmpi/gen writes the regular ones from the ABI's table. */
#pragma once

#include <mpi.h>

#include "cxx_virtuals.h"

extern "C" {
#include "../../libcovey/callback.h"
}

#pragma GCC visibility push(default)
namespace MPI {

struct Comm;
struct Intracomm;
struct Intercomm;
struct Cartcomm;
struct Graphcomm;
struct Datatype;
struct Errhandler;
struct Group;
struct Info;
struct Op;
struct Request;
struct Prequest;
struct Status;
struct Win;

typedef void User_function(const void *, void *, int, const Datatype &);

#define IRREGULAR_Datatype_Get_contents void Get_contents(int, int, int, int *, MPI_Aint *, Datatype *) const
#define IRREGULAR_Datatype_Unpack void Unpack(const void *, int, void *, int, int &, const Comm &) const
#define IRREGULAR_Op_Init void Init(User_function *, bool)
#define IRREGULAR_Comm_Alltoallw \
    void Alltoallw(const void *, const int *, const int *, const Datatype *, void *, const int *, const int *, const Datatype *) const
#define IRREGULAR_Comm_Clone Comm &Clone() const = 0
#define IRREGULAR_Comm_Call_errhandler void Call_errhandler(int) const
#define IRREGULAR_Win_Call_errhandler IRREGULAR_Comm_Call_errhandler
#define IRREGULAR_File_Call_errhandler IRREGULAR_Comm_Call_errhandler
#define IRREGULAR_Intracomm_Create_cart Cartcomm Create_cart(int, const int *, const bool *, bool) const
#define IRREGULAR_Intracomm_Spawn                                              \
    Intercomm Spawn(const char *, const char **, int, const Info &, int) const; \
    virtual Intercomm Spawn(const char *, const char **, int, const Info &, int, int *) const
#define IRREGULAR_Intracomm_Spawn_multiple                                                             \
    Intercomm Spawn_multiple(int, const char **, const char ***, const int *, const Info *, int) const; \
    virtual Intercomm Spawn_multiple(int, const char **, const char ***, const int *, const Info *, int, int *) const
#define IRREGULAR_Cartcomm_Get_topo void Get_topo(int, int *, bool *, int *) const
#define IRREGULAR_Cartcomm_Sub Cartcomm Sub(const bool *) const
#define IRREGULAR_Cartcomm_Map int Map(int, const int *, const bool *) const

/* What a class with no base starts with. A program may hold a copy of a class's type_info, whose size
 * depends on its bases, so no class has one that the peer's lacks. */
#define ROOT(Class, Handle, null)         \
    Handle handle;                        \
    Class(Handle h = null) : handle(h) {} \
    virtual ~Class() {}

#define DERIVED(Class, Base, Handle, null) \
    Class(Handle h = null) : Base(h) {}

#define ERROR_HANDLERS(Class) static Errhandler Create_errhandler(void (*)(Class &, int *, ...));

/* Open MPI lets either callback be one of C's. Value is the type of the attribute that is copied. */
#ifdef OPEN_MPI
#define ATTRIBUTES(Class, word, Value)                                                                      \
    static int do_create_keyval(MPI_##word##_copy_attr_function *, MPI_##word##_delete_attr_function *,     \
                                int (*)(const Class &, int, void *, Value, void *, bool &), int (*)(Class &, int, void *, void *), void *, int &);
#else
#define ATTRIBUTES(Class, word, Value) \
    static int Create_keyval(int (*)(const Class &, int, void *, void *, void *, bool &), int (*)(Class &, int, void *, void *), void *);
#endif

struct Errhandler { ROOT(Errhandler, MPI_Errhandler, MPI_ERRHANDLER_NULL) VIRTUALS_Errhandler };
struct Group { ROOT(Group, MPI_Group, MPI_GROUP_NULL) VIRTUALS_Group };
struct Info { ROOT(Info, MPI_Info, MPI_INFO_NULL) VIRTUALS_Info };
struct Status { ROOT(Status, MPI_Status, {}) VIRTUALS_Status };
struct Request { ROOT(Request, MPI_Request, MPI_REQUEST_NULL) VIRTUALS_Request };
struct Prequest : Request { DERIVED(Prequest, Request, MPI_Request, MPI_REQUEST_NULL) VIRTUALS_Prequest };
struct Win { ROOT(Win, MPI_Win, MPI_WIN_NULL) VIRTUALS_Win ERROR_HANDLERS(Win) ATTRIBUTES(Win, Win, void *) };

struct Grequest : Request {
    DERIVED(Grequest, Request, MPI_Request, MPI_REQUEST_NULL) VIRTUALS_Grequest
#ifdef MPICH
    Grequest Start(int (*)(void *, Status &), int (*)(void *), int (*)(void *, bool), void *);
#endif
};

struct Op {
    ROOT(Op, MPI_Op, MPI_OP_NULL) VIRTUALS_Op
#ifdef MPICH
    IRREGULAR_Op_Init;
#endif
};

struct Datatype {
    ROOT(Datatype, MPI_Datatype, MPI_DATATYPE_NULL) VIRTUALS_Datatype
    ATTRIBUTES(Datatype, Type, const void *)
#ifdef MPICH
    IRREGULAR_Datatype_Unpack;
#endif
};

struct File {
    ROOT(File, MPI_File, MPI_FILE_NULL) VIRTUALS_File
    ERROR_HANDLERS(File)
#ifdef OPEN_MPI
    void Close();
#endif
};

#ifdef OPEN_MPI
struct Comm_Null { ROOT(Comm_Null, MPI_Comm, MPI_COMM_NULL) };

struct Comm : Comm_Null {
    Comm();
    Comm(const Comm_Null &);
    Comm(MPI_Comm h) : Comm_Null(h) {}
#else
struct Comm {
    ROOT(Comm, MPI_Comm, MPI_COMM_NULL)
    static Intercomm Get_parent();
    static Intercomm Join(int);
#endif
    VIRTUALS_Comm
    ERROR_HANDLERS(Comm)
    ATTRIBUTES(Comm, Comm, void *)
};

#define COMMUNICATOR(Class, Base)                     \
    struct Class : Base {                             \
        DERIVED(Class, Base, MPI_Comm, MPI_COMM_NULL) \
        VIRTUALS_##Class                              \
        Class &Clone() const override;                \
    };
COMMUNICATOR(Intercomm, Comm)
COMMUNICATOR(Intracomm, Comm)
COMMUNICATOR(Cartcomm, Intracomm)
COMMUNICATOR(Graphcomm, Intracomm)

extern Intracomm COMM_WORLD;

} // namespace MPI
#pragma GCC visibility pop

struct AnyObject {
    template <class T> AnyObject(const T &) {}
};

/* Throws if a call has failed and the object's error handler asks for that. */
#ifdef MPICH
void check(const MPI::Comm &, int code);
void check(const MPI::Win &, int code);
void check(const MPI::File &, int code);
inline void check(AnyObject, int code) { check(MPI::COMM_WORLD, code); }
#else
/* In Open MPI's ABI the C function has already thrown. */
inline void check(AnyObject, int) {}
#endif

/* callbacks.cc: the C side of C++ callbacks. */

int reduce_in_cxx(uintptr_t function, intptr_t *args);

/* These have the layout that Open MPI's inline MPI::Grequest::Start gives them. */
struct Generalized {
    void *state;
    int (*query)(void *, MPI::Status &);
    int (*free)(void *);
    int (*cancel)(void *, bool);
};
int query_generalized(void *generalized, MPI_Status *status);
int free_generalized(void *generalized);
int cancel_generalized(void *generalized, int complete);
