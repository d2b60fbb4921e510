//go:build verbs && cgo

package verbs

/*
#cgo noescape ibv_poll_cq
#cgo nocallback ibv_poll_cq
#cgo nocallback covey_post_receive
#cgo noescape covey_ibv_get_cq_event
#cgo nocallback covey_ibv_get_cq_event
#include "calls.h"
*/
import "C"

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Queues are what a family of queue pairs share: a receive queue with its buffers, and one
// completion queue for both directions.
type Queues struct {
	port        *Port
	channel     *C.struct_ibv_comp_channel
	completions *C.struct_ibv_cq
	receives    *C.struct_ibv_srq
	blocks      []*Memory
	count, most int // buffers in each block, and in all
	size        int // of each buffer
}

// received marks the ID of a receive. The rest of it is the number of its buffer.
const received = 1 << 63

// NewQueues posts count buffers of a size, and leaves room for Grow to make them most. The caller keeps
// at most sends requests in flight.
func (p *Port) NewQueues(count, most, size, sends int) (*Queues, error) {
	q := &Queues{port: p, count: count, most: max(count, min(most, p.maxReceives)), size: size}
	err := q.open(sends)
	if err == nil {
		err = q.Grow()
	}
	if err != nil {
		q.Close()
		return nil, err
	}
	return q, nil
}

// Buffers returns how many there are for receiving.
func (q *Queues) Buffers() int { return len(q.blocks) * q.count }

// Grow posts as many buffers again as there were at first, if there is room.
func (q *Queues) Grow() error {
	first := q.Buffers()
	if first+q.count > q.most {
		return nil
	}
	block, err := q.port.Allocate(q.count * q.size)
	if err != nil {
		return err
	}
	q.blocks = append(q.blocks, block)
	for i := 0; i < q.count && err == nil; i++ {
		err = q.post(first + i)
	}
	return err
}

func (q *Queues) buffer(number int) Piece {
	return q.blocks[number/q.count].Piece(number%q.count*q.size, q.size)
}

func (q *Queues) open(sends int) (err error) {
	p := q.port
	q.channel, err = C.covey_ibv_create_comp_channel(p.context)
	if q.channel == nil {
		return failure("ibv_create_comp_channel", true, err)
	}
	q.completions, err = C.covey_ibv_create_cq(p.context, C.int(q.most+sends), nil, q.channel, 0)
	if q.completions == nil {
		return failure("ibv_create_cq", true, err)
	}
	var shared C.struct_ibv_srq_init_attr
	shared.attr.max_wr, shared.attr.max_sge = C.uint32_t(q.most), 1
	q.receives, err = C.covey_ibv_create_srq(p.domain, &shared)
	if q.receives == nil {
		return failure("ibv_create_srq", true, err)
	}
	return unix.SetNonblock(q.Descriptor(), true)
}

func (q *Queues) post(number int) error {
	piece := q.buffer(number)
	return check("ibv_post_srq_recv",
		C.covey_post_receive(q.receives, received|C.uint64_t(number), piece.address(), C.uint32_t(q.size), piece.key))
}

// Completion is the end of a request or of a receive.
type Completion struct{ c C.struct_ibv_wc }

// Received tells a receive from a request.
func (c *Completion) Received() bool { return c.c.wr_id&received != 0 }

// ID returns that of a request.
func (c *Completion) ID() int { return int(c.c.wr_id &^ received) }

// Pair returns the number of the local queue pair.
func (c *Completion) Pair() uint32 { return uint32(c.c.qp_num) }

// Err returns what went wrong. The queue pair has then failed, and flushes its other requests.
func (c *Completion) Err() error {
	if c.c.status == C.IBV_WC_SUCCESS {
		return nil
	}
	return errors.New(C.GoString(C.covey_ibv_wc_status_str(c.c.status)))
}

// Poll fills the start of batch, and returns it.
func (q *Queues) Poll(batch []Completion) ([]Completion, error) {
	n := C.ibv_poll_cq(q.completions, C.int(len(batch)), &batch[0].c)
	if n < 0 {
		return nil, errors.New("ibv_poll_cq failed")
	}
	return batch[:n], nil
}

// Packet returns what a receive without an error brought. It is valid until Repost.
func (q *Queues) Packet(c *Completion) []byte {
	return q.buffer(c.ID()).Bytes[:c.c.byte_len]
}

// Repost gives the buffer of a receive back to the device.
func (q *Queues) Repost(c *Completion) error { return q.post(c.ID()) }

// Descriptor returns a descriptor that Arm makes readable. It never blocks.
func (q *Queues) Descriptor() int { return int(q.channel.fd) }

// Arm has the next completion to be added make the descriptor readable. Those that are already
// there will not, so the caller polls afterwards.
func (q *Queues) Arm() error {
	var which *C.struct_ibv_cq
	var context unsafe.Pointer
	for C.covey_ibv_get_cq_event(q.channel, &which, &context) == 0 {
		C.covey_ibv_ack_cq_events(which, 1)
	}
	return check("ibv_req_notify_cq", C.ibv_req_notify_cq(q.completions, 0))
}

// Close follows the Close of every queue pair.
func (q *Queues) Close() {
	if q.receives != nil {
		C.covey_ibv_destroy_srq(q.receives)
	}
	if q.completions != nil {
		C.covey_ibv_destroy_cq(q.completions)
	}
	if q.channel != nil {
		C.covey_ibv_destroy_comp_channel(q.channel)
	}
	for _, block := range q.blocks {
		block.Close()
	}
}
