/* The one-sided part of worker.c. */

static void withdraw(covey_mtl *m, uintptr_t handle) { lib.ucp_mem_unmap(((state *)m)->context, (ucp_mem_h)handle); }

static int expose(covey_mtl *m, void *data, size_t size, covey_region *out) {
    ucp_context_h context = ((state *)m)->context;
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH, .address = data, .length = size};
    ucp_mem_h memory;
    ucs_status_t status = lib.ucp_mem_map(context, &params, &memory);
    if (status) return status;
    out->handle = (uintptr_t)memory;
    void *key;
    if (!(status = lib.ucp_rkey_pack(context, memory, &key, &out->key_size))) {
        if (out->key_size > sizeof out->key) status = UCS_ERR_EXCEEDS_LIMIT;
        else memcpy(out->key, key, out->key_size);
        lib.ucp_rkey_buffer_release(key);
    }
    if (status) withdraw(m, out->handle);
    return status;
}

/* A put's own end says only that its data has left, so the end of a flush stands for it. */
static ucs_status_ptr_t put_and_flush(ucp_ep_h ep, const covey_transfer *t, ucp_rkey_h key, const ucp_request_param_t *param) {
    ucs_status_ptr_t put = lib.ucp_put_nbx(ep, t->local, t->size, t->address, key, &(ucp_request_param_t){0});
    if (UCS_PTR_IS_ERR(put)) return put;
    if (put) lib.ucp_request_free(put);
    return lib.ucp_ep_flush_nbx(ep, param);
}

static int transfer(covey_mtl *m, const covey_transfer *t, covey_slot *slot) {
    ucp_ep_h ep = (ucp_ep_h)(uintptr_t)t->peer;
    ucp_rkey_h key;
    ucs_status_t status = lib.ucp_ep_rkey_unpack(ep, t->key, &key);
    if (status) return status;
    slot->library[KEY] = key;
    ucp_request_param_t param = *prepare(m, slot, false);
    if (t->access == COVEY_GET) return started(slot, lib.ucp_get_nbx(ep, t->local, t->size, t->address, key, &param));
    if (t->access == COVEY_PUT) return started(slot, put_and_flush(ep, t, key, &param));
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    param.datatype = ucp_dt_make_contig(sizeof slot->operand);
    param.reply_buffer = t->local;
    if (t->access == COVEY_FETCH_ADD) return started(slot, lib.ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &slot->operand, 1, t->address, key, &param));
    memcpy(t->local, &slot->operand, sizeof slot->operand); /* a swap takes its new value from where the old one goes */
    return started(slot, lib.ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_CSWAP, &slot->compare, 1, t->address, key, &param));
}
