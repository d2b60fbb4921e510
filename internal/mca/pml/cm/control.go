package cm

import (
	"encoding/binary"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Control messages are the module's own. They are too rare to keep a receive posted for, so a rank
// looks for them now and then, and before it sleeps.

type controlKind uint16

const (
	cancelControl    controlKind = iota // the sender wants a message back
	noticeControl                       // a notice for Env.Notices follows the header
	throttledControl                    // the sender waits for the receipts of its samples
	allowControl                        // the receiver lets it go on without them
	receiptControl                      // a cancelled send has taken the receipt of another, which its receiver is to send again
	widenControl                        // the sender is busy, and would like a wider window
	windowControl                       // the receiver gives it another window
	narrowedControl                     // the sender has gone back to its share
)

// controlHeader starts every control message, in little-endian order.
type controlHeader struct {
	Sender uint32 // its rank in the job
	Kind   controlKind
	Length uint16        // of a notice
	Bytes  int64         // in throttledControl, those that have no receipt; in windowControl, the window
	Cancel cancelRequest // in cancelControl; in receiptControl, its Envelope
}

func (m *module) sendControl(to pmi.Proc, h controlHeader, notice []byte) {
	h.Sender, h.Length = uint32(m.rank()), uint16(len(notice))
	data, _ := binary.Append(nil, binary.LittleEndian, h) // its size is fixed
	m.send(to, m.control, datatype.Bytes(append(data, notice...))).Then(discard{})
}

func (m *module) Notify(c *pml.Comm, dest int, notice []byte) {
	m.sendControl(c.Peers.Proc(dest), controlHeader{Kind: noticeControl}, notice)
}

// receiveControl starts to receive a control message, and reports whether one has come.
func (m *module) receiveControl() bool {
	if m.receivingControl || !m.holds(mtl.Pattern{Tag: m.control}) {
		return false
	}
	m.receivingControl = true
	var h controlHeader
	data := make([]byte, binary.Size(h)+pml.MaxNotice)
	m.receiveInternal(mtl.Pattern{Tag: m.control}, data).Then(onEnd(func(err error) {
		m.receivingControl = false
		if err != nil {
			return
		}
		n, _ := binary.Decode(data, binary.LittleEndian, &h) // it has the size
		m.onControl(h, data[n:][:h.Length])
		m.receiveControl()
	}))
	return true
}

func (m *module) onControl(h controlHeader, notice []byte) {
	sender := m.proc(int(h.Sender))
	switch h.Kind {
	case cancelControl:
		m.answerCancel(sender, h.Cancel)
	case noticeControl:
		m.notices(sender, notice)
	case throttledControl:
		m.onThrottled(sender, h.Bytes)
	case receiptControl:
		m.send(sender, m.receiptFor(h.Cancel.Envelope, m.rank()).Tag, datatype.Buffer{}).Then(discard{})
	case allowControl:
		m.onAllow(m.peers[sender.Rank])
	case widenControl:
		m.onWiden(sender)
	case windowControl:
		m.onWindow(m.peers[sender.Rank], h.Bytes)
	case narrowedControl:
		m.budget.narrowed++
	}
}

// onEnd is told how a request of the module's own has ended.
type onEnd func(error)

func (f onEnd) Completed(r *request.Request) {
	_, err := r.Finish()
	f(err)
}
