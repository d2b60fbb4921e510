package check

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

const (
	// judge is the rank of a communicator that compares the cards.
	judge = 0
	// cardTag is below the tags of collectives. Cards and the judge's answers keep the order of the calls.
	cardTag = math.MinInt32
)

// Agree implements core.Auditor.
func (r *Rank) Agree(c *core.Comm, form string) *request.Request {
	if !r.covers(c) {
		return nil
	}
	return r.agree(c, &card{Site: r.Instance.Caller().String(), Form: form})
}

// agree returns a request that completes once the judge has found nothing that would keep the call
// from completing. It may be nil.
func (r *Rank) agree(c *core.Comm, mine *card) *request.Request {
	whole := c.Backstage().Whole()
	if r.ignores("collective") {
		return nil
	}
	if whole.Rank() == judge {
		return r.hear(whole, mine)
	}
	text, _ := json.Marshal(mine) // it holds only numbers and strings
	whole.Backstage().Post(text, judge, cardTag)
	return whole.Backstage().IrecvNew(judge, cardTag, func(int64) datatype.Buffer { return datatype.Buffer{} })
}

// hearing is the judge's side of an agreement.
type hearing struct {
	*request.Request
	rank    *Rank
	whole   *core.Comm
	cards   []card
	texts   [][]byte
	pending int
	need    progress.Need
}

func (r *Rank) hear(whole *core.Comm, mine *card) *request.Request {
	size := whole.Size()
	h := &hearing{Request: r.joins.Pending(), rank: r, whole: whole, cards: make([]card, size), texts: make([][]byte, size), pending: size}
	h.cards[judge], h.need = *mine, r.Engine.Need(false)
	for peer := range size {
		if peer != judge {
			whole.Backstage().IrecvNew(peer, cardTag, func(size int64) datatype.Buffer {
				h.texts[peer] = make([]byte, size)
				return datatype.Bytes(h.texts[peer])
			}).Then(h)
		}
	}
	h.settle()
	return h.Request
}

func (h *hearing) Completed(part *request.Request) {
	status, err := part.Finish()
	if err == nil {
		err = json.Unmarshal(h.texts[status.Source], &h.cards[status.Source])
	}
	h.Err = cmp.Or(h.Err, err)
	h.settle()
}

func (h *hearing) settle() {
	if h.pending--; h.pending > 0 {
		return
	}
	h.need.Release()
	if h.rank.aborting || h.Err == nil && !h.rank.compare(h.whole, h.cards) {
		h.rank.aborting = true // later calls are out of step because of this one
		go h.abort()
		return
	}
	// After an error the others go on to the call itself, which fails for them too.
	for peer := range h.cards {
		if peer != judge {
			h.whole.Backstage().Post(nil, peer, cardTag)
		}
	}
	h.Complete()
}

// abort ends the job. In a rank that is no process of its own, it ends only its goroutine.
func (h *hearing) abort() {
	r := h.rank
	const reason = "ended the job, because its ranks disagree on a collective call"
	defer func() {
		r.Engine.Lock()
		defer r.Engine.Unlock()
		h.Fail(errs.New(errs.NotSame, "the check "+reason))
	}()
	r.Engine.Lock()
	unheard := r.Verdict()
	r.Engine.Unlock()
	if unheard != nil {
		r.Instance.Abort(1, reason+": "+unheard.Error())
	}
	r.Instance.Abort(1, reason)
}
