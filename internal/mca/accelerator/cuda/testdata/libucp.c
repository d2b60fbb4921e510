/* A libucp.so.0 that says it takes CUDA memory, in front of a real one (REAL) that does not. It gives the real one
   the bytes behind the addresses of libcuda's double, and aborts unless a buffer's kind is told rightly. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#define REALLY(name) ((__typeof__(name) *)dlsym(dlopen(REAL, RTLD_NOW), #name))

/* The real one takes signals as it loads, unless these are set. */
__attribute__((constructor)) static void check_variables(void) {
    if (!getenv("UCX_ERROR_SIGNALS") || !getenv("UCX_DEBUG_SIGNO")) abort();
}

ucs_status_t ucp_context_query(ucp_context_h context, ucp_context_attr_t *attr) {
    ucs_status_t status = REALLY(ucp_context_query)(context, attr);
    attr->memory_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    return status;
}

static void *to_host(const void *buffer, size_t size, ucp_request_param_t *param) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *(*reach)(const void *, size_t) = driver ? dlsym(driver, "double_reach") : NULL;
    void *bytes = reach ? reach(buffer, size) : NULL;
    if ((bytes != NULL) != (param->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE && param->memory_type == UCS_MEMORY_TYPE_CUDA)) abort();
    param->op_attr_mask &= ~UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    return bytes ? bytes : (void *)buffer;
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void *buffer, size_t size, ucp_tag_t tag, const ucp_request_param_t *given) {
    ucp_request_param_t param = *given;
    return REALLY(ucp_tag_send_nbx)(ep, to_host(buffer, size, &param), size, tag, &param);
}

ucs_status_ptr_t ucp_tag_send_sync_nbx(ucp_ep_h ep, const void *buffer, size_t size, ucp_tag_t tag, const ucp_request_param_t *given) {
    ucp_request_param_t param = *given;
    return REALLY(ucp_tag_send_sync_nbx)(ep, to_host(buffer, size, &param), size, tag, &param);
}

ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t size, ucp_tag_t tag, ucp_tag_t mask, const ucp_request_param_t *given) {
    ucp_request_param_t param = *given;
    return REALLY(ucp_tag_recv_nbx)(worker, to_host(buffer, size, &param), size, tag, mask, &param);
}

ucs_status_ptr_t ucp_tag_msg_recv_nbx(ucp_worker_h worker, void *buffer, size_t size, ucp_tag_message_h message, const ucp_request_param_t *given) {
    ucp_request_param_t param = *given;
    return REALLY(ucp_tag_msg_recv_nbx)(worker, to_host(buffer, size, &param), size, message, &param);
}
