/* Go cannot call through a function pointer, so each function of a table has a caller here. */
#include "covey_mca.h"

#pragma GCC visibility push(hidden)

enum { COVEY_BATCH = 16 };

/* A module, with the arguments of the call that is being made. Data comes as an integer, since the
   component keeps it after the call. */
typedef struct {
    const covey_btl *btl; /* one of the two is set */
    const covey_mtl *mtl;
    void *module;

    int rank;
    uint32_t id;
    bool claim;
    uint64_t tag, ignore;
    uintptr_t header, data;
    size_t header_size, size;
    int room;
    covey_btl_event packets[COVEY_BATCH];
    covey_mtl_event events[COVEY_BATCH];
} covey_frame;

/* It returns NULL if it fails, and a reason that the caller frees. */
void *covey_load(const char *path, char **problem);

const char *covey_open(covey_frame *, const covey_env *, covey_properties *);
const char *covey_connect(covey_frame *, const void *address, size_t size);
void covey_close(covey_frame *);

/* These are for goruntime.CallC. */
int covey_btl_send(covey_frame *), covey_btl_poll(covey_frame *), covey_btl_arm(covey_frame *), covey_btl_drained(covey_frame *);
int covey_btl_drop(covey_frame *);
int covey_mtl_inject(covey_frame *), covey_mtl_send(covey_frame *), covey_mtl_receive(covey_frame *);
int covey_mtl_cancel(covey_frame *), covey_mtl_probe(covey_frame *), covey_mtl_take(covey_frame *);
int covey_mtl_poll(covey_frame *), covey_mtl_arm(covey_frame *);

#pragma GCC visibility pop
