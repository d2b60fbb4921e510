package check

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// labelSize is that of the label before a message's data. It is fixed so that a probe can tell the
// size of the data. A label holds the hash of the types, the sender's rank in the job, and lines for the
// type and the site.
const labelSize = 256

// pack returns the message that carries buf.
func (c *Call) pack(buf datatype.Buffer) []byte {
	packet, d := c.rank.borrow(labelSize+buf.Size()), c.Out.first(buf.Size())
	clear(packet[:labelSize])
	binary.LittleEndian.PutUint64(packet, d.Hash)
	binary.LittleEndian.PutUint32(packet[8:], c.rank.Instance.Proc().Rank)
	copy(packet[12:labelSize], d.Type+"\n"+c.site.String())
	buf.Pack(packet[labelSize:], 0)
	return packet
}

func (r *Rank) borrow(size int64) []byte {
	r.Engine.Lock()
	defer r.Engine.Unlock()
	return r.pool.Get(int(size))
}

// readLabel returns the sender's part in a finding, and what it sent.
func readLabel(label []byte) (finding.Party, data) {
	name, at, _ := strings.Cut(string(bytes.TrimRight(label[12:labelSize], "\x00")), "\n")
	sender := finding.Party{Ranks: []int{int(binary.LittleEndian.Uint32(label[8:]))}, Site: at}
	return sender, data{Hash: binary.LittleEndian.Uint64(label), Type: name}
}

// Send implements Messenger.
func (c *Call) Send(buf datatype.Buffer, dest, tag int, mode core.Mode) error {
	_, err := wait(c.isend(buf, dest, tag, mode, true))
	return err
}

func wait(ref request.Ref, err error) (request.Status, error) {
	if err != nil {
		return request.Empty, err
	}
	return ref.Wait()
}

// Isend implements Messenger.
func (c *Call) Isend(buf datatype.Buffer, dest, tag int, mode core.Mode) (request.Ref, error) {
	return c.isend(buf, dest, tag, mode, false)
}

func (c *Call) isend(buf datatype.Buffer, dest, tag int, mode core.Mode, blocking bool) (request.Ref, error) {
	if c.exempt(dest) || c.comm.CheckSend(dest, tag) != nil {
		return c.comm.Isend(buf, dest, tag, mode)
	}
	ref, err := c.send(buf, dest, tag, mode)
	if err != nil {
		return ref, err
	}
	return c.own(ref, reading(buf), blocking, nil), nil
}

// send starts a synchronous send, so that the rank knows which of its messages have been received.
// In a mode that buffers, the copy is the buffer and nobody waits.
func (c *Call) send(buf datatype.Buffer, dest, tag int, mode core.Mode) (request.Ref, error) {
	r, sent := c.rank, core.Synchronous
	if mode == core.Standard && r.ignores("buffering") {
		sent = mode
	}
	if err := c.checkRoom(buf.Size(), mode); err != nil {
		return request.Ref{}, err
	}
	packet := c.pack(buf)
	ref, err := c.comm.Isend(datatype.Bytes(packet), dest, tag, sent)
	if err != nil {
		return ref, err
	}
	r.Engine.Lock()
	defer r.Engine.Unlock()
	r.moving++
	send := r.joins.After(ref.Request, func(err error) error {
		r.pool.Put(packet)
		r.arrived()
		return err
	})
	if mode == core.Buffered || mode == core.Automatic {
		send.Detach()
		send = r.joins.Completed(request.Empty)
	}
	return send.Ref(), nil
}

func (c *Call) checkRoom(size int64, mode core.Mode) error {
	if mode != core.Buffered {
		return nil
	}
	c.rank.Engine.Lock()
	defer c.rank.Engine.Unlock()
	return c.comm.Backstage().CheckBuffered(size)
}

// Sendrecv is that of core.Comm.
func (c *Call) Sendrecv(x core.Exchange) (request.Status, error) { return wait(c.exchange(&x, true)) }

// Isendrecv is that of core.Comm.
func (c *Call) Isendrecv(x core.Exchange) (request.Ref, error) { return c.exchange(&x, false) }

func (c *Call) exchange(x *core.Exchange, blocking bool) (request.Ref, error) {
	if c.exempt(0) || c.comm.CheckExchange(x) != nil || x.Dest == request.ProcNull && x.Source == request.ProcNull {
		return c.comm.Isendrecv(x)
	}
	out := x.Send
	if x.Replace {
		out = x.Recv
	}
	if x.Dest == request.ProcNull {
		return c.irecv(x.Recv, x.Source, x.RecvTag, blocking)
	}
	send, err := c.send(out, x.Dest, x.SendTag, core.Standard)
	if err != nil {
		return send, err
	}
	a, u := c.expect(x.Recv, blocking || x.Source == request.ProcNull), writing(x.Recv)
	if x.Source == request.ProcNull {
		u = reading(out)
	} else if !x.Replace {
		u.reads = append(u.reads, out)
	}
	recv, err := c.comm.IrecvNew(x.Source, x.RecvTag, a.room)
	if err != nil {
		return recv, cmp.Or(err, send.Free())
	}
	c.rank.Engine.Lock()
	both := c.rank.joins.Both(recv.Request, send.Request).Ref()
	c.rank.Engine.Unlock()
	return c.own(both, u, blocking, a.deliver), nil
}
