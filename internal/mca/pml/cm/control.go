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

// controlTag is the envelope of every control message.
const controlTag = receipt | synchronous

type controlKind uint16

const (
	recallControl    controlKind = iota // the body is a recall
	noticeControl                       // the body is for Env.Notices
	throttledControl                    // the body is how many of the sender's samples have no receipt
	allowControl                        // the sender may go on past its samples
)

type controlHeader struct {
	Sender uint32
	Kind   controlKind
	Length uint16 // of the body
}

func (m *module) sendControl(to pmi.Proc, kind controlKind, body []byte) {
	data, _ := binary.Append(nil, binary.LittleEndian, controlHeader{uint32(m.rank()), kind, uint16(len(body))}) // its size is fixed
	m.send(to, controlTag, datatype.Bytes(append(data, body...))).Then(unheard{})
}

func (m *module) Notify(c *pml.Comm, dest int, notice []byte) {
	m.sendControl(c.Peers.Proc(dest), noticeControl, notice)
}

// hearControl starts to receive a control message, and reports whether one has come.
func (m *module) hearControl() bool {
	if m.hearing || !m.holds(mtl.Pattern{Tag: controlTag}) {
		return false
	}
	m.hearing = true
	var h controlHeader
	data := make([]byte, binary.Size(h)+pml.MaxNotice)
	m.listen(controlTag, data).Then(ending(func(err error) {
		m.hearing = false
		if err != nil {
			return
		}
		n, _ := binary.Decode(data, binary.LittleEndian, &h) // it has the size
		m.obey(pmi.Proc{Job: m.launcher.Self().Job, Rank: h.Sender}, h.Kind, data[n:][:h.Length])
		m.hearControl()
	}))
	return true
}

func (m *module) obey(sender pmi.Proc, kind controlKind, body []byte) {
	switch kind {
	case recallControl:
		m.answerRecall(sender, body)
	case noticeControl:
		m.notices(sender, body)
	case throttledControl:
		m.noteThrottled(sender, int64(binary.LittleEndian.Uint64(body)))
	case allowControl:
		m.goOn(m.peers[sender.Rank])
	}
}

// ending is told how a request of the module's own has ended.
type ending func(error)

func (f ending) Completed(r *request.Request) {
	_, err := r.Finish()
	f(err)
}
