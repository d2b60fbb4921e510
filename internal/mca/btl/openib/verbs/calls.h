/* libibverbs and librdmacm, loaded at run time. covey_NAME calls the library's NAME. */
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#define IBVERBS(F)                                                                                          \
    F(int, ibv_fork_init, (void), ())                                                                       \
    F(struct ibv_device **, ibv_get_device_list, (int *a), (a))                                             \
    F(void, ibv_free_device_list, (struct ibv_device **a), (a))                                             \
    F(struct ibv_context *, ibv_open_device, (struct ibv_device *a), (a))                                   \
    F(int, ibv_close_device, (struct ibv_context *a), (a))                                                  \
    F(int, ibv_query_device, (struct ibv_context *a, struct ibv_device_attr *b), (a, b))                    \
    F(int, ibv_query_port, (struct ibv_context *a, uint8_t b, struct ibv_port_attr *c), (a, b, c))          \
    F(int, _ibv_query_gid_ex,                                                                               \
      (struct ibv_context *a, uint32_t b, uint32_t c, struct ibv_gid_entry *d, uint32_t e, size_t f),       \
      (a, b, c, d, e, f))                                                                                   \
    F(struct ibv_pd *, ibv_alloc_pd, (struct ibv_context *a), (a))                                          \
    F(int, ibv_dealloc_pd, (struct ibv_pd *a), (a))                                                         \
    F(int, ibv_query_pkey, (struct ibv_context *a, uint8_t b, int c, uint16_t *d), (a, b, c, d))            \
    F(int, ibv_get_async_event, (struct ibv_context *a, struct ibv_async_event *b), (a, b))                 \
    F(void, ibv_ack_async_event, (struct ibv_async_event *a), (a))                                          \
    F(const char *, ibv_event_type_str, (enum ibv_event_type a), (a))                                       \
    F(struct ibv_mr *, ibv_reg_mr_iova2, (struct ibv_pd *a, void *b, size_t c, uint64_t d, unsigned e),     \
      (a, b, c, d, e))                                                                                      \
    F(int, ibv_dereg_mr, (struct ibv_mr *a), (a))                                                           \
    F(struct ibv_comp_channel *, ibv_create_comp_channel, (struct ibv_context *a), (a))                     \
    F(int, ibv_destroy_comp_channel, (struct ibv_comp_channel *a), (a))                                     \
    F(struct ibv_cq *, ibv_create_cq, (struct ibv_context *a, int b, void *c, struct ibv_comp_channel *d, int e), \
      (a, b, c, d, e))                                                                                      \
    F(int, ibv_destroy_cq, (struct ibv_cq *a), (a))                                                         \
    F(int, ibv_get_cq_event, (struct ibv_comp_channel *a, struct ibv_cq **b, void **c), (a, b, c))          \
    F(void, ibv_ack_cq_events, (struct ibv_cq *a, unsigned b), (a, b))                                      \
    F(const char *, ibv_wc_status_str, (enum ibv_wc_status a), (a))                                         \
    F(struct ibv_srq *, ibv_create_srq, (struct ibv_pd *a, struct ibv_srq_init_attr *b), (a, b))            \
    F(int, ibv_destroy_srq, (struct ibv_srq *a), (a))                                                       \
    F(struct ibv_qp *, ibv_create_qp, (struct ibv_pd *a, struct ibv_qp_init_attr *b), (a, b))               \
    F(int, ibv_modify_qp, (struct ibv_qp *a, struct ibv_qp_attr *b, int c), (a, b, c))                      \
    F(int, ibv_destroy_qp, (struct ibv_qp *a), (a))                                                         \
    F(struct ibv_ah *, ibv_create_ah, (struct ibv_pd *a, struct ibv_ah_attr *b), (a, b))                    \
    F(int, ibv_destroy_ah, (struct ibv_ah *a), (a))

#define RDMACM(F)                                                                                           \
    F(struct rdma_event_channel *, rdma_create_event_channel, (void), ())                                   \
    F(void, rdma_destroy_event_channel, (struct rdma_event_channel *a), (a))                                \
    F(int, rdma_get_cm_event, (struct rdma_event_channel *a, struct rdma_cm_event **b), (a, b))             \
    F(int, rdma_ack_cm_event, (struct rdma_cm_event *a), (a))                                               \
    F(const char *, rdma_event_str, (enum rdma_cm_event_type a), (a))                                       \
    F(int, rdma_create_id, (struct rdma_event_channel *a, struct rdma_cm_id **b, void *c, enum rdma_port_space d), \
      (a, b, c, d))                                                                                         \
    F(int, rdma_destroy_id, (struct rdma_cm_id *a), (a))                                                    \
    F(int, rdma_set_option, (struct rdma_cm_id *a, int b, int c, void *d, size_t e), (a, b, c, d, e))       \
    F(int, rdma_bind_addr, (struct rdma_cm_id *a, void *b), (a, b))                                         \
    F(int, rdma_listen, (struct rdma_cm_id *a, int b), (a, b))                                              \
    F(uint16_t, rdma_get_src_port, (struct rdma_cm_id *a), (a))                                             \
    F(int, rdma_resolve_addr, (struct rdma_cm_id *a, void *b, void *c, int d), (a, b, c, d))                \
    F(int, rdma_resolve_route, (struct rdma_cm_id *a, int b), (a, b))                                       \
    F(int, rdma_init_qp_attr, (struct rdma_cm_id *a, struct ibv_qp_attr *b, int *c), (a, b, c))             \
    F(int, rdma_connect, (struct rdma_cm_id *a, struct rdma_conn_param *b), (a, b))                         \
    F(int, rdma_accept, (struct rdma_cm_id *a, struct rdma_conn_param *b), (a, b))                          \
    F(int, rdma_reject, (struct rdma_cm_id *a, const void *b, uint8_t c), (a, b, c))                        \
    F(int, rdma_establish, (struct rdma_cm_id *a), (a))

/* One request for a send queue. Its local memory is a single piece, or none if length is 0. */
struct covey_work {
    uint64_t id, local, remote, operand, swap;
    uint32_t length, lkey, rkey, opcode, flags;
    uint32_t to, qkey; /* with path, where a datagram goes */
    struct ibv_ah *path;
};

#pragma GCC visibility push(hidden)
#define PROTOTYPE(result, name, parameters, arguments) result covey_##name parameters;
IBVERBS(PROTOTYPE)
RDMACM(PROTOTYPE)

/* These return why they could not, or NULL. */
const char *covey_load_ibverbs(void);
const char *covey_load_rdmacm(void);

/* These return 0 or an error number. */
int covey_post_send(struct ibv_qp *qp, const struct covey_work *work);
int covey_post_receive(struct ibv_srq *srq, uint64_t id, uint64_t local, uint32_t length, uint32_t lkey);
#pragma GCC visibility pop
