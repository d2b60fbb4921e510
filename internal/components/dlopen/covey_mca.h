/* The interface of a Covey component that is written in C: a btl or an mtl.

   A component is a shared library named mca_btl_NAME.so or mca_mtl_NAME.so, which defines the table
   covey_btl_v1 or covey_mtl_v1. It links nothing of Covey's, and never calls Covey or MPI. Covey loads it
   from the folders in the parameter mca_base_component_path.

   These tables never change. A later interface gets a table with another name, and a library may define both.

   One process may hold several ranks, each with a module of its own. Covey makes one call at a time on a
   module, from any thread, and one call of open or close at a time in the process. No function may wait
   for another rank, and all but open, connect and close must return within about a millisecond.

   A function that can fail returns NULL or the reason. Covey copies a reason before its next call. */
#ifndef COVEY_MCA_H
#define COVEY_MCA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Parameters */

enum { COVEY_PARAM_INT, COVEY_PARAM_SIZE, COVEY_PARAM_BOOL, COVEY_PARAM_STRING };

/* Users set a parameter as FRAMEWORK_COMPONENT_NAME. */
typedef struct {
    const char *name; /* a lower-case letter, then such letters, digits and underscores */
    int type;
    const char *default_value; /* written as a user would write it, such as "64k" */
    int64_t min, max;          /* limits of an INT or a SIZE, which apply when max is not 0 */
    const char *help;          /* what ompi_info shows */
} covey_param;

/* Covey has checked a value against its parameter's type and limits. */
typedef struct {
    int64_t number; /* of an INT or a SIZE; 0 or 1 for a BOOL */
    const char *text;
} covey_value;

/* What a module is opened with. It is valid only during the call. */
typedef struct {
    int rank, size;            /* in the job, as in MPI_COMM_WORLD */
    const covey_value *values; /* in the order of the table's params */
    bool named;                /* the user has listed this component, as in --mca btl self,NAME */
    /* A secret that this component shares among the ranks of the job. A transport that other users
       could reach must use it, or another means, to tell its peers from strangers. */
    unsigned char key[32];
} covey_env;

enum { COVEY_MAX_ADDRESS = 512, COVEY_MIN_PACKET = 2048 };

/* What open fills in. It starts as zeros. */
typedef struct {
    void *module;                             /* the first argument of every other function */
    unsigned char address[COVEY_MAX_ADDRESS]; /* what peers need to reach this rank */
    size_t address_size;
    int descriptor;    /* if it is above 0, it wakes the sleeping rank while it is readable */
    size_t max_packet; /* of a btl, header included: at least COVEY_MIN_PACKET, and the same on all ranks */
    int tag_bits;      /* of an mtl: how many of a tag's low bits count. A job of 2^n ranks needs 42+n. */
} covey_properties;

/* A btl, or byte transfer layer, carries packets between the ranks of a job. Each peer is served by the
   btl of highest priority that connects to it: shared memory has 65535, openib 1024 and tcp 100. */

/* The arrival of a packet, or the loss of a peer. Its pointers stay valid until the next poll. */
typedef struct {
    int rank;
    const void *packet;
    size_t size;
    /* If it is not NULL, nothing more will pass to or from the rank. A transport need not notice that a
       process has died, since the launcher does. */
    const char *error;
} covey_btl_event;

typedef struct {
    int priority;              /* the default of the parameter btl_NAME_priority */
    const covey_param *params; /* NULL, or a list that ends with a NULL name */

    /* A reason declines the job. Signals are blocked, so threads that start here take none. */
    const char *(*open)(const covey_env *env, covey_properties *properties);
    /* It comes once before the first send to another rank. After a failure the next btl is tried. A
       connection must come about without the peer calling MPI. */
    const char *(*connect)(void *module, int rank, const void *address, size_t size);
    /* It takes a packet, which is the header and then the payload, and is done with both when it returns.
       It returns false if there is no room. Packets to one rank arrive whole, once and in order. */
    bool (*send)(void *module, int rank, const void *header, size_t header_size, const void *payload, size_t size);
    /* It makes progress, and returns how many events it has stored. Packets may come from a rank that
       this one has not connected to. */
    int (*poll)(void *module, covey_btl_event *events, int room);
    /* It comes before the rank sleeps, and returns false if poll has work, or if a refused send may now
       have room. Otherwise the descriptor must become readable as soon as either is so. NULL keeps the
       rank spinning. */
    bool (*arm)(void *module);
    /* It tells whether every packet that was taken would arrive if the process exited now. Until then
       Covey goes on polling, even while the program is outside MPI, and after arm the descriptor must also
       become readable once it is so. NULL means that it always is. */
    bool (*drained)(void *module);
    /* The launcher has found a rank dead, in a job that goes on. From then on drained must not wait for
       packets to that rank. It may come twice, or for a rank with no connection. It may be NULL if drained is. */
    void (*drop)(void *module, int rank);
    /* A rank that is killed never calls it, so keep nothing in the file system. */
    void (*close)(void *module);
} covey_btl;

/* An mtl, or matching transport layer, matches messages with receives. All ranks use the mtl of highest
   priority, if that is above 20, the priority of pml ob1 with its btls.

   A message matches a receive if their tags are equal in every bit that the receive does not ignore. It goes
   to the oldest such receive, or else waits for one. Messages from one rank match in the order that they were
   sent. They may be empty, and may come from a rank that this one has not connected to.

   send, receive and take start an operation and return true, or return false for lack of room. Each
   operation ends with one event, which is also how it fails, and its data is the module's until then.
   An id is a small number that suits an array, and is reused after its event. */

typedef struct {
    uint32_t id;
    bool truncated; /* the message was longer than its buffer */
    bool cancelled;
    uint64_t tag;      /* of the message that a receive has matched */
    size_t size;       /* the bytes that it has stored */
    const char *error; /* or NULL */
} covey_mtl_event;

typedef struct {
    int priority;              /* the default of the parameter mtl_NAME_priority */
    const covey_param *params; /* NULL, or a list that ends with a NULL name */

    /* A reason declines the job. Signals are blocked, so threads that start here take none. */
    const char *(*open)(const covey_env *env, covey_properties *properties);
    /* It comes once before the first send to a rank, which may be this one. */
    const char *(*connect)(void *module, int rank, const void *address, size_t size);
    /* It sends at once and with no event, and the message then arrives with no further calls. It returns
       false if it has done nothing. It may be NULL. */
    bool (*inject)(void *module, int rank, uint64_t tag, const void *data, size_t size);
    /* Its event says that the data may be reused, and that the message needs no more polls by this rank.
       The event may wait for the receive only if the message is long. */
    bool (*send)(void *module, int rank, uint64_t tag, const void *data, size_t size, uint32_t id);
    bool (*receive)(void *module, uint64_t tag, uint64_t ignore, void *data, size_t size, uint32_t id);
    /* It withdraws a receive, unless that has matched. The event comes either way. */
    void (*cancel)(void *module, uint32_t id);
    /* It stores the tag and the whole size of the oldest waiting message that matches, or returns false.
       With claim, the message leaves matching, and belongs to id. */
    bool (*probe)(void *module, uint64_t tag, uint64_t ignore, bool claim, uint32_t id, covey_mtl_event *message);
    /* It starts to receive the message that id has claimed. */
    bool (*take)(void *module, void *data, size_t size, uint32_t id);
    /* It makes progress, and returns how many events it has stored. To end the job, it returns -1 with
       the reason in the first event. */
    int (*poll)(void *module, covey_mtl_event *events, int room);
    /* It comes before the rank sleeps, and returns false if poll has work. Otherwise the descriptor must become
       readable as soon as it has. With no descriptor, a rank sleeps for at most a millisecond at a time.
       It may be NULL. */
    bool (*arm)(void *module);
    /* It abandons the operations that have not ended. */
    void (*close)(void *module);
} covey_mtl;

extern __attribute__((visibility("default"))) const covey_btl covey_btl_v1;
extern __attribute__((visibility("default"))) const covey_mtl covey_mtl_v1;

#ifdef __cplusplus
}
#endif
#endif
