package cm

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// A message that is longer than the library carries is split: into a head, and then pieces of
// exactly MaxMessage bytes.
//
//  1. The head goes under the message's envelope, and matches as any message does. Its mark holds
//     how many pieces follow, so a probe knows the whole length. Above that, the mark holds a number
//     that no other unfinished split message to that peer has.
//  2. The receiver posts receives for as much of the rest as its buffer holds. It then sends a
//     clearance, which says how many bytes that is.
//  3. The sender sends those.
//
// The clearance and the pieces have envelopes of their own, made from the number.

func clearanceTag(number int) uint64 { return controlTag | uint64(2+2*number) }
func pieceTag(number int) uint64     { return controlTag | uint64(3+2*number) }

// split is the state of a send from its head until its last piece has gone.
type split struct {
	clearance *operation // the receive of it, until that ends
}

// countBits returns how many of a mark's bits count the pieces.
func (m *module) countBits() int { return m.limits.MarkBits * 2 / 3 }

// longest returns the length of the longest message.
func (m *module) longest() int64 {
	if m.limits.MaxMessage > math.MaxInt64>>m.countBits() {
		return math.MaxInt64
	}
	return m.limits.MaxMessage << m.countBits()
}

// restOf returns how many bytes follow the head that has this mark.
func (m *module) restOf(mark uint32) int64 {
	return int64(mark&(1<<m.countBits()-1)) * m.limits.MaxMessage
}

// startSplit gives the library the head of a send.
func (o *operation) startSplit() error {
	m, p := o.module, o.peer
	number := slices.Index(p.splits, nil)
	if number < 0 {
		if len(p.splits) == 1<<(m.limits.MarkBits-m.countBits()) {
			return mtl.ErrAgain
		}
		number, p.splits = len(p.splits), append(p.splits, nil)
	}
	data := o.data()
	mark := uint32(number)<<m.countBits() | uint32(int64(len(data)-1)/m.limits.MaxMessage)
	head := int64(len(data)) - m.restOf(mark)
	if err := m.limits.SendMarked(p.rank, o.pattern.Tag, mark, data[:head], o.id); err != nil {
		return err
	}
	wanted := make([]byte, 8)
	o.split = &split{m.receiveInternal(m.internal(clearanceTag(number), p.rank), wanted)}
	p.splits[number] = o.split
	finish := func(err error) {
		p.splits[number], o.split = nil, nil
		if o.state != idle {
			o.Err = cmp.Or(o.Err, err)
			o.settle()
		}
	}
	o.split.clearance.Then(onEnd(func(err error) {
		o.split.clearance = nil
		if err != nil {
			finish(err)
			return
		}
		m.eachPiece(data[head:][:binary.LittleEndian.Uint64(wanted)], finish, func(piece []byte, end onEnd) {
			m.send(p.proc, m.internal(pieceTag(number), m.rank()).Tag, datatype.Bytes(piece)).Then(end)
		})
	}))
	return nil
}

// receiveRest follows the head of a split message. A receive that only drops the message wants none of the rest.
func (o *operation) receiveRest(head mtl.Event) {
	m, number := o.module, int(head.Mark>>o.module.countBits())
	sender, rest := head.From.Rank(), o.data()[head.Size:]
	if int64(len(rest)) < m.restOf(head.Mark) {
		head.Outcome = mtl.Truncated
	} else {
		rest = rest[:m.restOf(head.Mark)]
	}
	head.Size += int64(len(rest))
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
	m.eachPiece(rest, finish, func(piece []byte, end onEnd) {
		m.receiveInternal(m.internal(pieceTag(number), sender), piece).Then(end)
	})
	wanted := binary.LittleEndian.AppendUint64(nil, uint64(len(rest)))
	m.send(m.proc(sender), m.internal(clearanceTag(number), m.rank()).Tag, datatype.Bytes(wanted)).Then(discard{})
}

// eachPiece starts an operation for each piece of data, and calls finish with the first error once all have ended.
func (m *module) eachPiece(data []byte, finish func(error), start func(piece []byte, end onEnd)) {
	var failure error
	unfinished := 1
	end := func(err error) {
		failure = cmp.Or(failure, err)
		unfinished--
		if unfinished == 0 {
			finish(failure)
		}
	}
	for piece := range slices.Chunk(data, int(m.limits.MaxMessage)) {
		unfinished++
		start(piece, end)
	}
	end(nil)
}
