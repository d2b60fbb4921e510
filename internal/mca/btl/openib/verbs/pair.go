//go:build verbs && cgo

package verbs

/*
#cgo noescape covey_post_send
#cgo nocallback covey_post_send
#include "calls.h"
*/
import "C"

import "math/rand/v2"

// Pair is a queue pair: one end of a reliable connection, or a socket for datagrams.
type Pair struct {
	Number   uint32
	Sequence uint32 // of its first packet, unless librdmacm connects it
	port     *Port
	pair     *C.struct_ibv_qp
}

const (
	// inline is the longest send that goes to the device with its request.
	inline = 64
	// retries is how often a packet that has had no answer is sent again. Soft-RoCE takes 7 as endless.
	retries = 6
	// endless is the count of retries at a receiver without a buffer.
	endless = 7
	// notReadyDelay stands for 0.64 ms between tries at a receiver without a buffer.
	notReadyDelay = 12
	datagramKey   = 0x636f7679
	// DatagramPrefix is the room for a routing header that precedes a received datagram.
	DatagramPrefix = 40
)

func (q *Queues) newPair(kind uint32, depth int) (*Pair, error) {
	init := C.struct_ibv_qp_init_attr{send_cq: q.completions, recv_cq: q.completions, srq: q.receives, qp_type: kind}
	init.cap.max_send_wr, init.cap.max_send_sge, init.cap.max_inline_data = C.uint32_t(depth), 1, inline
	pair, err := C.covey_ibv_create_qp(q.port.domain, &init)
	if pair == nil {
		return nil, failure("ibv_create_qp", true, err)
	}
	return &Pair{Number: uint32(pair.qp_num), Sequence: rand.Uint32N(1 << 24), port: q.port, pair: pair}, nil
}

// NewReliable returns an end that is not connected, with room for depth requests.
func (q *Queues) NewReliable(depth int) (*Pair, error) { return q.newPair(C.IBV_QPT_RC, depth) }

// NewDatagram returns a pair that is ready for datagrams.
func (q *Queues) NewDatagram(depth int) (*Pair, error) {
	p, err := q.newPair(C.IBV_QPT_UD, depth)
	if err != nil {
		return nil, err
	}
	attr := C.struct_ibv_qp_attr{port_num: C.uint8_t(q.port.Number), pkey_index: q.port.keyIndex, qkey: datagramKey}
	if err := p.start(&attr, C.IBV_QP_PKEY_INDEX|C.IBV_QP_PORT|C.IBV_QP_QKEY, 0, C.IBV_QP_SQ_PSN); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Connect points a reliable pair at the one with this number and first packet at an address.
func (p *Pair) Connect(to Address, number, sequence uint32) error {
	attr := C.struct_ibv_qp_attr{
		port_num: C.uint8_t(p.port.Number), pkey_index: p.port.keyIndex, ah_attr: p.port.route(to), path_mtu: uint32(min(p.port.MTU, to.MTU)),
		dest_qp_num: C.uint32_t(number), rq_psn: C.uint32_t(sequence), sq_psn: C.uint32_t(p.Sequence),
	}
	p.tune(&attr, to.Reads)
	return p.start(&attr,
		C.IBV_QP_PKEY_INDEX|C.IBV_QP_PORT|C.IBV_QP_ACCESS_FLAGS,
		C.IBV_QP_AV|C.IBV_QP_PATH_MTU|C.IBV_QP_DEST_QPN|C.IBV_QP_RQ_PSN|C.IBV_QP_MAX_DEST_RD_ATOMIC|C.IBV_QP_MIN_RNR_TIMER,
		C.IBV_QP_SQ_PSN|C.IBV_QP_MAX_QP_RD_ATOMIC|C.IBV_QP_RETRY_CNT|C.IBV_QP_RNR_RETRY|C.IBV_QP_TIMEOUT)
}

// tune sets what does not depend on who makes the connection.
func (p *Pair) tune(attr *C.struct_ibv_qp_attr, peerReads uint8) {
	attr.qp_access_flags = C.uint(p.port.FullAccess() &^ LocalWrite)
	attr.max_rd_atomic = C.uint8_t(min(p.port.Reads, peerReads))
	attr.max_dest_rd_atomic = attr.max_rd_atomic
	attr.timeout, attr.retry_cnt = C.uint8_t(p.port.options.Timeout), retries
	attr.min_rnr_timer, attr.rnr_retry = notReadyDelay, endless
}

// FullAccess returns every kind of access that the device has.
func (p *Port) FullAccess() Access {
	if p.Atomics {
		return LocalWrite | RemoteRead | RemoteWrite | RemoteAtomic
	}
	return LocalWrite | RemoteRead | RemoteWrite
}

// startup lists the states on the way to sending.
var startup = [...]uint32{C.IBV_QPS_INIT, C.IBV_QPS_RTR, C.IBV_QPS_RTS}

// start goes through the states of startup, with a mask for each.
func (p *Pair) start(attr *C.struct_ibv_qp_attr, masks ...C.int) error {
	for i, state := range startup {
		attr.qp_state = state
		if err := p.modify(attr, masks[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pair) modify(attr *C.struct_ibv_qp_attr, mask C.int) error {
	return check("ibv_modify_qp", C.covey_ibv_modify_qp(p.pair, attr, mask|C.IBV_QP_STATE))
}

// Break has every request in flight complete, with an error if it had not finished.
func (p *Pair) Break() {
	_ = p.modify(&C.struct_ibv_qp_attr{qp_state: C.IBV_QPS_ERR}, 0) // every state may go to this one
}

// Close ends the pair. The device then touches no memory for it.
func (p *Pair) Close() { C.covey_ibv_destroy_qp(p.pair) }

// Opcode is the kind of a request.
type Opcode uint32

// The kinds of request. An atomic one stores the word's old value in its 8 local bytes.
const (
	Send        Opcode = C.IBV_WR_SEND
	Read        Opcode = C.IBV_WR_RDMA_READ
	Write       Opcode = C.IBV_WR_RDMA_WRITE
	FetchAdd    Opcode = C.IBV_WR_ATOMIC_FETCH_AND_ADD
	CompareSwap Opcode = C.IBV_WR_ATOMIC_CMP_AND_SWP
)

// Request is work for a send queue.
type Request struct {
	Opcode        Opcode
	Local         Piece
	Remote        uint64
	Key           uint32
	Operand, Swap uint64 // the operand is what is added or compared
}

// Post starts a request, which ends in a completion with this ID.
func (p *Pair) Post(id int, r *Request) error {
	return p.post(r.Local, &C.struct_covey_work{
		id: C.uint64_t(id), opcode: C.uint32_t(r.Opcode), remote: C.uint64_t(r.Remote), rkey: C.uint32_t(r.Key),
		operand: C.uint64_t(r.Operand), swap: C.uint64_t(r.Swap),
	})
}

func (p *Pair) post(local Piece, work *C.struct_covey_work) error {
	work.local, work.length, work.lkey = local.address(), C.uint32_t(len(local.Bytes)), local.key
	if Opcode(work.opcode) == Send && work.length <= inline {
		work.flags = C.IBV_SEND_INLINE
	}
	return check("ibv_post_send", C.covey_post_send(p.pair, work))
}

// Path is the way to a datagram pair.
type Path struct {
	handle *C.struct_ibv_ah
	number uint32
}

// NewPath returns the way to the pair with this number at an address.
func (p *Port) NewPath(to Address, number uint32) (*Path, error) {
	route := p.route(to)
	handle, err := C.covey_ibv_create_ah(p.domain, &route)
	if handle == nil {
		return nil, failure("ibv_create_ah", true, err)
	}
	return &Path{handle, number}, nil
}

// Close follows the completion of every datagram on the path, or the Close of their pair.
func (p *Path) Close() { C.covey_ibv_destroy_ah(p.handle) }

// SendTo is Post for a datagram.
func (p *Pair) SendTo(id int, path *Path, datagram Piece) error {
	return p.post(datagram, &C.struct_covey_work{
		id: C.uint64_t(id), opcode: C.IBV_WR_SEND, path: path.handle, to: C.uint32_t(path.number), qkey: datagramKey,
	})
}
