package pml_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/covey-mpi/covey/mpi"
)

const eagerSize = 40 << 10

// stalled is a multi-fragment eager message whose sender runs out of room after three packets.
type stalled struct {
	spy
	when     string // the receive is posted
	capacity int
	dies     bool
	halfway  chan struct{}
}

func TestMultiFragmentEagerMessageThatStopsHalfway(t *testing.T) {
	for _, when := range []string{"before", "halfway", "claimed halfway", "claimed halfway and received after"} {
		for _, capacity := range []int{0, 100, 6000, 30_000, eagerSize} {
			for _, dies := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%d/dies=%v", when, capacity, dies), func(t *testing.T) {
					c := &stalled{when: when, capacity: capacity, dies: dies, halfway: make(chan struct{})}
					c.on(overSM.with("multi-fragment", "btl_sm_max_send_size=4k", "btl_sm_eager_limit=64k")).run(t, 2, func(world *mpi.Comm) {
						[]func(*mpi.Comm){c.send, c.receive}[world.Rank()](world)
					})
				})
			}
		}
	}
}

func (c *stalled) send(world *mpi.Comm) {
	must(mpi.Recv(world, []byte{}, 1, 0))
	c.limit(3)
	long, next := must(mpi.Isend(world, content(1, eagerSize), 1, 0)), must(mpi.Isend(world, content(2, 8), 1, 1))
	check(long.Cancel()) // too late
	close(c.halfway)
	require(!must(long.Wait()).Cancelled, "a message that has begun was cancelled")
	must(next.Wait())
}

func (c *stalled) receive(world *mpi.Comm) {
	buf := make([]byte, c.capacity, eagerSize+1)
	var r mpi.Request
	var claimed *mpi.Message
	if c.when == "before" {
		r = must(mpi.Irecv(world, buf, 0, 0))
	}
	check(mpi.Send(world, []byte{}, 0, 0))
	<-c.halfway
	if c.when != "before" {
		require(must(world.Probe(0, 0)).Count == eagerSize, "a probe gave another length")
	}
	switch c.when {
	case "halfway":
		r = must(mpi.Irecv(world, buf, 0, 0))
	case "claimed halfway":
		r = must(mpi.Imrecv(must(world.Mprobe(0, 0)), buf))
	case "claimed halfway and received after":
		claimed = must(world.Mprobe(0, 0))
	}
	_, done, _ := r.Test()
	require(!done || claimed != nil, "the receive completed with part of its message")
	check(r.Cancel()) // too late

	if c.dies {
		c.cutOff(1)
	}
	c.lift()
	next := make([]byte, 8)
	_, nextErr := mpi.Recv(world, next, 0, 1)
	if claimed != nil {
		r = must(mpi.Imrecv(claimed, buf))
	}
	status, err := r.Wait()
	if c.dies {
		require(errors.Is(err, mpi.ErrProcAborted) && errors.Is(nextErr, mpi.ErrProcAborted), "the errors are %v and %v", err, nextErr)
		return
	}
	require(errors.Is(err, mpi.ErrTruncate) == (c.capacity < eagerSize) && status == mpi.Status{Count: c.capacity}, "%+v, %v", status, err)
	want := append(bytes.Clone(content(1, c.capacity)), make([]byte, cap(buf)-c.capacity)...)
	require(bytes.Equal(buf[:cap(buf)], want), "the message is wrong, or overran its buffer")
	require(nextErr == nil && bytes.Equal(next, content(2, 8)), "the next message is wrong: %v", nextErr)
}
