package core

import (
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

const (
	// Unlimited is the size of a buffer that grows as needed.
	Unlimited = math.MaxInt64
	// bufferOverhead is charged for each buffered message. The standard ABI lets it be up to 512.
	bufferOverhead = 64
)

// SendBuffer is the allowance for buffered sends. The copies live in the rank's own memory, where
// they cannot fragment; the size of the program's buffer is only their limit.
type SendBuffer struct {
	instance *Instance

	// The rank's lock guards the rest.
	attached    bool
	limit, used int64
	started     uint64 // counts the messages
	pending     int
	flushes     []*flush
}

// flush waits for the messages that started before it.
type flush struct {
	*request.Request
	before  uint64
	pending int
}

// SendBuffer returns the rank's buffer.
func (in *Instance) SendBuffer() *SendBuffer { return &in.buffer }

// NewSendBuffer returns a buffer for a session.
func (in *Instance) NewSendBuffer() *SendBuffer { return &SendBuffer{instance: in} }

// SendBuffer returns the buffer of c alone.
func (c *Comm) SendBuffer() *SendBuffer {
	c.instance.engine.Lock()
	defer c.unlock()
	if c.buffer == nil {
		c.buffer = c.instance.NewSendBuffer()
	}
	return c.buffer
}

// sendBufferLocked returns the first that is attached of the communicator's buffer and the session's,
// or else the rank's.
func (c *Comm) sendBufferLocked() *SendBuffer {
	for _, b := range [...]*SendBuffer{c.buffer, c.sessionBuffer} {
		if b != nil && b.attached {
			return b
		}
	}
	return &c.instance.buffer
}

// Attach allows size bytes of buffered messages.
func (b *SendBuffer) Attach(size int64) error {
	b.instance.engine.Lock()
	defer b.instance.engine.Unlock()
	if b.attached {
		return errs.New(errs.Buffer, "a buffer is already attached")
	}
	b.attached, b.limit = true, size
	return nil
}

// Detach waits until the buffered messages have left, and ends the allowance.
func (b *SendBuffer) Detach() error {
	_, err := b.Flush().Wait()
	b.instance.engine.Lock()
	defer b.instance.engine.Unlock()
	b.attached = false
	return err
}

// Flush returns a request that completes when the messages now in the buffer have left.
func (b *SendBuffer) Flush() request.Ref {
	b.instance.engine.Lock()
	defer b.instance.engine.Unlock()
	f := &flush{b.instance.joins.Pending(), b.started, b.pending}
	if f.pending == 0 {
		f.Complete()
	} else {
		b.flushes = append(b.flushes, f)
	}
	return f.Ref()
}

var errDetached = errs.New(errs.Buffer, "a buffered send needs an attached buffer, and there is none")

func (b *SendBuffer) errFull(cost int64) error {
	return errs.New(errs.Buffer, "the message needs %d bytes of the attached buffer, which has %d of %d free", cost, b.limit-b.used, b.limit)
}

// holds reports whether a message would fit now.
func (b *SendBuffer) holds(buf datatype.Buffer) bool {
	return b.attached && buf.Size()+bufferOverhead <= b.limit-b.used
}

func (b *SendBuffer) sendLocked(c *Comm, buf datatype.Buffer, dest, tag int) (*request.Request, error) {
	in, cost := b.instance, buf.Size()+bufferOverhead
	if !b.attached {
		return nil, errDetached
	}
	for !b.holds(buf) {
		if !in.engine.Poll() {
			return nil, b.errFull(cost)
		}
	}
	if in.pml.TrySend(&c.p, buf, dest, tag) {
		return in.joins.Completed(request.Empty), nil
	}
	number := b.started
	data, err := in.copyLocked(buf)
	if err != nil {
		return nil, err
	}
	b.started++
	b.pending++
	b.used += cost
	r := c.sendCopyLocked(data, dest, tag, 0, func() { b.sentLocked(number, cost) })
	if r.Done() {
		return r, nil
	}
	r.Detach()
	return in.joins.Completed(request.Empty), nil
}

func (b *SendBuffer) sentLocked(number uint64, cost int64) {
	b.pending--
	b.used -= cost
	b.flushes = slices.DeleteFunc(b.flushes, func(f *flush) bool {
		if number < f.before {
			f.pending--
		}
		if f.pending == 0 {
			f.Complete()
		}
		return f.pending == 0
	})
}

// copyLocked returns a packed copy of buf, for sendCopyLocked.
func (in *Instance) copyLocked(buf datatype.Buffer) ([]byte, error) {
	data, err := in.pool.TryGet(int(buf.Size()))
	if err == nil {
		buf.Pack(data, 0)
	}
	return data, err
}

// sendCopyLocked sends a copy, frees it, and then calls done, if it is not nil.
func (c *Comm) sendCopyLocked(data []byte, dest, tag int, mode pml.Mode, done func()) *request.Request {
	in := c.instance
	return in.joins.After(in.pml.Isend(&c.p, datatype.Bytes(data), dest, tag, mode), func(err error) error {
		in.pool.Put(data)
		if done != nil {
			done()
		}
		return err
	})
}
