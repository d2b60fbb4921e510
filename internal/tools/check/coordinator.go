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

// Each rank of a collective call sends its summary to the coordinator, and waits for an empty answer.
// The coordinator answers once it has compared them all, or else ends the job.
const (
	coordinator = 0
	// summaryTag is below the tags of collectives. Summaries and answers keep the order of the calls.
	summaryTag = math.MinInt32
)

// ConstructorLocked implements core.Checker.
func (k *Checker) ConstructorLocked(c *core.Comm, form string) *request.Request {
	if !k.coversLocked(c) {
		return nil
	}
	return k.submitLocked(c, &summary{Site: k.instance.Caller().String(), Form: form})
}

// submitLocked returns a request that completes once the coordinator has found nothing that would
// keep the call from completing. It returns nil if collectives are not compared.
func (k *Checker) submitLocked(c *core.Comm, mine *summary) *request.Request {
	if k.ignores("collective") {
		return nil
	}
	whole := c.Whole()
	if whole.Rank() == coordinator {
		return k.gatherLocked(whole, mine)
	}
	text, _ := json.Marshal(mine) // it holds only numbers and strings
	whole.PostLocked(datatype.Bytes(text), coordinator, summaryTag)
	return whole.IrecvNewLocked(coordinator, summaryTag, func(int64) datatype.Buffer { return datatype.Buffer{} })
}

// gathering is the coordinator's wait for the summaries of one call. Its methods need the lock, except abort.
type gathering struct {
	*request.Request
	comparison
	texts   [][]byte      // the summaries as they arrive, by rank
	pending int           // how many are missing
	need    progress.Need // the others wait for the answer even while this rank is outside MPI
}

func (k *Checker) gatherLocked(whole *core.Comm, mine *summary) *request.Request {
	size := whole.Size()
	g := &gathering{Request: k.joins.Pending(), comparison: comparison{k, whole, make([]summary, size)}, texts: make([][]byte, size), pending: size}
	g.summaries[coordinator], g.need = *mine, k.engine.Need(false)
	for peer := range size {
		if peer != coordinator {
			whole.IrecvNewLocked(peer, summaryTag, func(size int64) datatype.Buffer {
				g.texts[peer] = make([]byte, size)
				return datatype.Bytes(g.texts[peer])
			}).Then(g)
		}
	}
	g.arrived()
	return g.Request
}

// Completed implements request.Observer, for the receive of a summary.
func (g *gathering) Completed(part *request.Request) {
	status, err := part.Finish()
	if err == nil {
		err = json.Unmarshal(g.texts[status.Source], &g.summaries[status.Source])
	}
	g.Err = cmp.Or(g.Err, err)
	g.arrived()
}

// arrived counts one summary. After the last it compares them, and answers.
func (g *gathering) arrived() {
	g.pending--
	if g.pending > 0 {
		return
	}
	g.need.Release()
	if g.checker.aborting || g.Err == nil && !g.compare() {
		g.checker.aborting = true // later calls are out of step because of this one
		go g.abort()
		return
	}
	// After an error the others go on to the call itself, which fails for them too.
	for peer := range g.summaries {
		if peer != coordinator {
			g.whole.PostLocked(datatype.Buffer{}, peer, summaryTag)
		}
	}
	g.Complete()
}

// abort ends the job. Where ranks share a process, as in tests, Abort ends only the goroutine that
// calls it, and the deferred function then fails the call.
func (g *gathering) abort() {
	k := g.checker
	const reason = "ended the job, because its ranks disagree on a collective call"
	defer func() {
		k.engine.Lock()
		defer k.engine.Unlock()
		g.Fail(errs.New(errs.NotSame, "the check "+reason))
	}()
	if findings := k.Unreported(); findings != nil {
		k.instance.Abort(1, reason+": "+findings.Error())
	}
	k.instance.Abort(1, reason)
}
