package cm

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// A message is split into a head and then equal pieces, for either of two reasons. If it is longer than the library
// carries, a piece has MaxMessage bytes. If it must come from a GPU through the host, a piece has stagedPiece bytes,
// and the GPU copies one while the network carries those before it.
//
//  1. The head goes under the message's envelope, and matches as any message does. From the low end its mark holds
//     how many pieces follow and a bit for their size, so a probe knows the whole length. Above that, it holds a
//     number that no other unfinished split message to that peer has.
//  2. The receiver starts to receive as much of the rest as its buffer holds. It then sends a
//     clearance, which says how many bytes that is.
//  3. The sender sends those.
//
// The clearance and the pieces have envelopes of their own, made from the number.

const (
	stagedPiece = accelerator.StageSize
	// piecesAtOnce is how many of a message's pieces each side has with the library.
	piecesAtOnce = 4
)

func (l *layout) clearance(number, sender int) mtl.Pattern {
	return l.own(l.control|uint64(2+2*number), sender)
}

func (l *layout) piece(number, sender int) mtl.Pattern {
	return l.own(l.control|uint64(3+2*number), sender)
}

// split is the state of a send until its last piece has gone.
type split struct {
	mark      uint32          // without the number
	rest      datatype.Buffer // what follows the head
	clearance *operation      // the receive of it, from the head's start until that ends
}

// countBits returns how many of a mark's bits count the pieces.
func (m *module) countBits() int    { return m.limits.MarkBits * 2 / 3 }
func (m *module) stagedBit() uint32 { return 1 << m.countBits() }
func (m *module) numberShift() int  { return m.countBits() + 1 }

// longest returns the length of the longest message.
func (m *module) longest() int64 {
	if m.limits.MaxMessage > math.MaxInt64>>m.countBits() {
		return math.MaxInt64
	}
	return m.limits.MaxMessage << m.countBits()
}

func (m *module) pieceOf(mark uint32) int64 {
	if mark&m.stagedBit() != 0 {
		return stagedPiece
	}
	return m.limits.MaxMessage
}

// restOf returns how many bytes follow the head that has this mark.
func (m *module) restOf(mark uint32) int64 { return int64(mark&(m.stagedBit()-1)) * m.pieceOf(mark) }

// mayBeSplit is the quick part of the test that head makes.
func (m *module) mayBeSplit(buf datatype.Buffer) bool {
	return buf.Size() > m.limits.MaxMessage || buf.Size() > stagedPiece && buf.Device() != nil && m.countBits() > 0
}

// head returns what a send gives the library under its envelope, and leaves any rest in o.split. It stages none
// that would have to wait for a number, and so hold up the later sends to p.
func (o *operation) head(buf datatype.Buffer, p *peer) datatype.Buffer {
	m, size := o.module, buf.Size()
	mark := uint32((size - 1) / m.limits.MaxMessage)
	o.gpu = m.useGPU(buf)
	numbered := len(p.queue) == 0 && m.hasSplitNumber(p)
	if numbered && o.gpu == nil && buf.Device() != nil && size > stagedPiece && stagedPiece < m.limits.MaxMessage {
		staged := m.stagedBit() | uint32(min((size-1)/stagedPiece, int64(m.stagedBit()-1)))
		if size-m.restOf(staged) <= m.limits.MaxMessage {
			mark = staged
		}
	}
	if mark == 0 {
		return buf
	}
	head := size - m.restOf(mark)
	o.split = &split{mark: mark, rest: buf.Slice(head, size-head)}
	return buf.Slice(0, head)
}

// hasSplitNumber reports whether the mark has room to tell one more split send to p from the others.
func (m *module) hasSplitNumber(p *peer) bool {
	return len(p.splits) < 1<<(m.limits.MarkBits-m.numberShift()) || slices.Contains(p.splits, nil)
}

// startSplit gives the library the head of a send.
func (o *operation) startSplit() error {
	m, p, s := o.module, o.peer, o.split
	if !m.hasSplitNumber(p) {
		return mtl.ErrAgain
	}
	number := slices.Index(p.splits, nil)
	if number < 0 {
		number, p.splits = len(p.splits), append(p.splits, nil)
	}
	if err := m.limits.SendMarked(p.rank, o.pattern.Tag, uint32(number)<<m.numberShift()|s.mark, o.lend(), o.id); err != nil {
		return err
	}
	wanted := make([]byte, 8)
	p.splits[number], s.clearance = s, m.receiveInternal(m.clearance(number, p.rank), wanted)
	finish := func(err error) {
		p.splits[number] = nil
		if o.state != idle {
			o.split, o.Err = nil, cmp.Or(o.Err, err)
			o.settle()
		}
	}
	s.clearance.Then(onEnd(func(err error) {
		s.clearance = nil
		if err != nil {
			finish(err)
			return
		}
		rest := s.rest.Slice(0, int64(binary.LittleEndian.Uint64(wanted)))
		eachPiece(rest, m.pieceOf(s.mark), finish, func(piece datatype.Buffer, end onEnd) {
			m.send(p.proc, m.piece(number, m.rank()).Tag, piece).Then(end)
		})
	}))
	return nil
}

// receiveRest follows the head of a split message. A receive that only drops the message wants none of the rest.
func (o *operation) receiveRest(head mtl.Event) {
	m, number, sender := o.module, int(head.Mark>>o.module.numberShift()), head.From.Rank()
	rest := o.buf.Slice(head.Size, min(o.buf.Size()-head.Size, m.restOf(head.Mark)))
	if rest.Size() < m.restOf(head.Mark) {
		head.Outcome = mtl.Truncated
	}
	head.Size += rest.Size()
	o.state = filling
	finish := func(err error) {
		switch {
		case o.state == idle: // the module has failed
		case err != nil:
			o.end(err)
		default:
			o.deliver(&head)
		}
	}
	eachPiece(rest, m.pieceOf(head.Mark), finish, func(piece datatype.Buffer, end onEnd) {
		m.receiveInto(m.piece(number, sender), piece).Then(end)
	})
	wanted := binary.LittleEndian.AppendUint64(nil, uint64(rest.Size()))
	m.send(m.proc(sender), m.clearance(number, m.rank()).Tag, datatype.Bytes(wanted)).Then(discard{})
}

// eachPiece starts an operation for each piece of data in turn, and calls finish with the first error once all
// have ended. It starts no more after an error.
func eachPiece(data datatype.Buffer, size int64, finish func(error), start func(piece datatype.Buffer, end onEnd)) {
	var failure error
	var end onEnd
	at, unfinished := int64(0), 1 // it counts this call too
	more := func() {
		for failure == nil && at < data.Size() && unfinished <= piecesAtOnce {
			piece := data.Slice(at, min(size, data.Size()-at))
			at, unfinished = at+piece.Size(), unfinished+1
			start(piece, end)
		}
		unfinished--
		if unfinished == 0 {
			finish(failure)
		}
	}
	end = func(err error) {
		failure = cmp.Or(failure, err)
		more()
	}
	more()
}
