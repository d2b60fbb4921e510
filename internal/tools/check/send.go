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

// headerSize is the length of the header that precedes a message's data. It is fixed, so that a
// probe can tell the size of the data. The header holds these fields, and then two lines of text: the
// type's name and the call site.
const (
	hashAt        = 0  // of the types
	rankAt        = 8  // the sender's, in the job
	timeAt        = 12 // when the send began, on the sender's host
	synchronousAt = 20 // whether the program asked for that mode
	textAt        = 21
	headerSize    = 256
)

// pack returns the header and a copy of buf, in memory from the pool.
func (c *checkedCall) pack(buf datatype.Buffer, mode core.Mode) ([]byte, error) {
	packet, err := c.checker.borrow(headerSize + buf.Size())
	if err != nil {
		return nil, err
	}
	d := signatureOf(c.types.Send, buf.Size())
	clear(packet[:headerSize])
	binary.LittleEndian.PutUint64(packet[hashAt:], d.Hash)
	binary.LittleEndian.PutUint32(packet[rankAt:], c.checker.instance.Proc().Rank)
	binary.LittleEndian.PutUint64(packet[timeAt:], uint64(now()))
	if mode == core.Synchronous {
		packet[synchronousAt] = 1
	}
	copy(packet[textAt:headerSize], d.Type+"\n"+c.site.String())
	buf.Pack(packet[headerSize:], 0)
	return packet, nil
}

func (k *Checker) borrow(size int64) ([]byte, error) {
	k.engine.Lock()
	defer k.engine.Unlock()
	return k.pool.TryGet(int(size))
}

// readHeader returns the sender's part in a finding, and what it sent.
func readHeader(header []byte) (finding.Party, signature) {
	name, at, _ := strings.Cut(string(bytes.TrimRight(header[textAt:headerSize], "\x00")), "\n")
	sender := finding.Party{Ranks: []int{int(binary.LittleEndian.Uint32(header[rankAt:]))}, Site: at}
	return sender, signature{Hash: binary.LittleEndian.Uint64(header[hashAt:]), Type: name}
}

// Send implements core.CheckedCall.
func (c *checkedCall) Send(buf datatype.Buffer, dest, tag int, mode core.Mode) error {
	_, err := wait(c.isend(buf, dest, tag, mode, true))
	return err
}

func wait(ref request.Ref, err error) (request.Status, error) {
	if err != nil {
		return request.Empty, err
	}
	return ref.Wait()
}

// Isend implements core.CheckedCall.
func (c *checkedCall) Isend(buf datatype.Buffer, dest, tag int, mode core.Mode) (request.Ref, error) {
	return c.isend(buf, dest, tag, mode, false)
}

func (c *checkedCall) isend(buf datatype.Buffer, dest, tag int, mode core.Mode, blocking bool) (request.Ref, error) {
	if dest == request.ProcNull || c.exempt() || c.comm.CheckSend(dest, tag) != nil {
		return c.comm.Isend(buf, dest, tag, mode)
	}
	ref, err := c.send(buf, dest, tag, mode)
	if err != nil {
		return ref, err
	}
	return c.own(ref, reading(buf), blocking, nil), nil
}

// send starts a synchronous send, so that the rank knows which of its messages have been received.
// In a mode that buffers, the program's request completes at once, since the data has been copied.
func (c *checkedCall) send(buf datatype.Buffer, dest, tag int, mode core.Mode) (request.Ref, error) {
	k, sent := c.checker, core.Synchronous
	if mode == core.Standard && k.ignores("buffering") {
		sent = mode
	}
	if err := c.checkBuffered(buf.Size(), mode); err != nil {
		return request.Ref{}, err
	}
	packet, err := c.pack(buf, mode)
	if err != nil {
		return request.Ref{}, err
	}
	ref, err := c.comm.Isend(datatype.Bytes(packet), dest, tag, sent)
	k.engine.Lock()
	defer k.engine.Unlock()
	if err != nil {
		k.pool.Put(packet)
		return ref, err
	}
	k.undelivered++
	send := k.joins.After(ref.Request, func(err error) error {
		k.pool.Put(packet)
		k.deliveredLocked()
		return err
	})
	if mode == core.Buffered || mode == core.Automatic {
		send.Detach()
		send = k.joins.Completed(request.Empty)
	}
	return send.Ref(), nil
}

func (c *checkedCall) checkBuffered(size int64, mode core.Mode) error {
	if mode != core.Buffered {
		return nil
	}
	c.checker.engine.Lock()
	defer c.checker.engine.Unlock()
	return c.comm.CheckBufferedLocked(size)
}

// Sendrecv implements core.CheckedCall.
func (c *checkedCall) Sendrecv(x core.Exchange) (request.Status, error) {
	return wait(c.exchange(&x, true))
}

// Isendrecv implements core.CheckedCall.
func (c *checkedCall) Isendrecv(x core.Exchange) (request.Ref, error) { return c.exchange(&x, false) }

func (c *checkedCall) exchange(x *core.Exchange, blocking bool) (request.Ref, error) {
	if c.exempt() || c.comm.CheckExchange(x) != nil || x.Dest == request.ProcNull && x.Source == request.ProcNull {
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
	recv, err := a.post(x.Source, x.RecvTag, blocking)
	if err != nil {
		return recv, cmp.Or(err, send.Free())
	}
	c.checker.engine.Lock()
	both := c.checker.joins.Both(recv.Request, send.Request).Ref()
	c.checker.engine.Unlock()
	return c.own(both, u, blocking, a.deliverLocked), nil
}
