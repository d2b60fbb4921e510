/* The part of the Portals 4 API that the components use, for the double in double.c. The specification
   gives the names. The values are this file's own, and so are the layouts. */
#include <stddef.h>
#include <stdint.h>

typedef uint64_t ptl_size_t;
typedef unsigned ptl_pt_index_t, ptl_uid_t;
typedef void *ptl_handle_any_t;
typedef ptl_handle_any_t ptl_handle_ni_t, ptl_handle_eq_t, ptl_handle_md_t, ptl_handle_ct_t, ptl_handle_me_t;

#define PTL_INVALID_HANDLE NULL
#define PTL_CT_NONE NULL
#define PTL_SIZE_MAX UINT64_MAX

enum { PTL_OK, PTL_ARG_INVALID, PTL_EQ_DROPPED, PTL_EQ_EMPTY, PTL_FAIL, PTL_IN_USE, PTL_LIST_TOO_LONG, PTL_NO_SPACE, PTL_PT_FULL };
enum { PTL_IFACE_DEFAULT = 9999, PTL_NID_ANY, PTL_PID_ANY, PTL_PT_ANY };
enum { PTL_NI_MATCHING = 1, PTL_NI_PHYSICAL = 2, PTL_PT_FLOWCTRL = 4, PTL_ACK_REQ = 8, PTL_SEARCH_DELETE = 16 };
enum {
    PTL_ME_OP_PUT = 1, PTL_ME_USE_ONCE = 4, PTL_ME_MANAGE_LOCAL = 8,
    PTL_ME_EVENT_LINK_DISABLE = 16, PTL_ME_EVENT_UNLINK_DISABLE = 32,
};

typedef enum { PTL_PRIORITY_LIST, PTL_OVERFLOW_LIST } ptl_list_t;
typedef enum { PTL_NI_OK, PTL_NI_UNDELIVERABLE, PTL_NI_DROPPED, PTL_NI_PT_DISABLED, PTL_NI_PERM_VIOLATION, PTL_NI_NO_MATCH } ptl_ni_fail_t;
typedef enum {
    PTL_EVENT_PUT, PTL_EVENT_PUT_OVERFLOW, PTL_EVENT_SEND, PTL_EVENT_ACK,
    PTL_EVENT_PT_DISABLED, PTL_EVENT_LINK, PTL_EVENT_AUTO_UNLINK, PTL_EVENT_AUTO_FREE, PTL_EVENT_SEARCH,
} ptl_event_kind_t;

typedef union {
    struct { uint32_t nid, pid; } phys;
} ptl_process_t;

typedef struct {
    int max_entries, max_list_size, max_unexpected_headers, max_mds, max_eqs, max_cts, max_iovecs, max_pt_index;
    ptl_size_t max_msg_size;
} ptl_ni_limits_t;

typedef struct {
    void *start;
    ptl_size_t length;
    ptl_handle_eq_t eq_handle;
    ptl_handle_ct_t ct_handle;
} ptl_md_t;

typedef struct {
    void *start;
    ptl_size_t length, min_free;
    ptl_handle_ct_t ct_handle;
    ptl_uid_t uid;
    unsigned options;
    ptl_process_t match_id;
    uint64_t match_bits, ignore_bits;
} ptl_me_t;

typedef struct {
    ptl_event_kind_t type;
    ptl_ni_fail_t ni_fail_type;
    void *start, *user_ptr;
    uint64_t hdr_data, match_bits;
    ptl_size_t rlength, mlength, remote_offset;
    ptl_pt_index_t pt_index;
    ptl_process_t initiator;
} ptl_event_t;

int PtlInit(void);
int PtlNIInit(unsigned iface, unsigned options, uint32_t pid, const ptl_ni_limits_t *desired, ptl_ni_limits_t *actual, ptl_handle_ni_t *);
int PtlNIFini(ptl_handle_ni_t);
int PtlGetPhysId(ptl_handle_ni_t, ptl_process_t *);
int PtlGetUid(ptl_handle_ni_t, ptl_uid_t *);
int PtlHandleIsEqual(ptl_handle_any_t, ptl_handle_any_t);
int PtlEQAlloc(ptl_handle_ni_t, ptl_size_t count, ptl_handle_eq_t *);
int PtlEQGet(ptl_handle_eq_t, ptl_event_t *);
int PtlMDBind(ptl_handle_ni_t, const ptl_md_t *, ptl_handle_md_t *);
int PtlMDRelease(ptl_handle_md_t);
int PtlPTAlloc(ptl_handle_ni_t, unsigned options, ptl_handle_eq_t, ptl_pt_index_t wanted, ptl_pt_index_t *);
int PtlPTFree(ptl_handle_ni_t, ptl_pt_index_t);
int PtlPTEnable(ptl_handle_ni_t, ptl_pt_index_t);
int PtlPTDisable(ptl_handle_ni_t, ptl_pt_index_t);
int PtlMEAppend(ptl_handle_ni_t, ptl_pt_index_t, const ptl_me_t *, ptl_list_t, void *user_ptr, ptl_handle_me_t *);
int PtlMESearch(ptl_handle_ni_t, ptl_pt_index_t, const ptl_me_t *, int operation, void *user_ptr);
int PtlMEUnlink(ptl_handle_me_t);
int PtlPut(ptl_handle_md_t, ptl_size_t local_offset, ptl_size_t length, int ack, ptl_process_t, ptl_pt_index_t, uint64_t match_bits,
           ptl_size_t remote_offset, void *user_ptr, uint64_t hdr_data);
