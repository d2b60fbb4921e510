#include <stdbool.h>
#include <stddef.h>

/* What an endpoint is opened with. */
typedef struct {
    char *provider; /* "" for any */
    char *excluded; /* providers, with a comma on each side of each */
    char *device;   /* the one to prefer, or "" */
    char *uuid;     /* of the job */
    char *key;      /* the same, with no hyphens */
    int rank, rank_bits;
    int tag_bits; /* as in mtl.Env */
    bool gpus;    /* the library is to be given their memory, if it takes that */
    bool rdma;    /* as in mtl.Env */
} covey_ofi_request;

/* covey_ofi_open returns a covey_mtl, which is only to be closed if it has written a problem. */
void *covey_ofi_open(const covey_ofi_request *, char *problem, size_t room);
