package check

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// The summaries of a collective call go up a tree to rank 0, the coordinator, and an empty answer comes
// down it. The coordinator answers once it has compared them all, or else ends the job. A subtree is
// consecutive ranks, and those of them that have the same summary travel as one.
const (
	coordinator = 0
	radix       = 32
	// summaryTag is below the tags of collectives. Summaries and answers keep the order of the calls.
	summaryTag = math.MinInt32
)

// ConstructorLocked implements core.Checker.
func (k *Checker) ConstructorLocked(c *core.Comm, form string, site callsite.Site) *request.Request {
	if !k.coversLocked(c) {
		return nil
	}
	return k.submitLocked(c, &summary{Site: site.String(), Form: form})
}

// submitLocked returns a request that completes once the coordinator has found nothing that would
// keep the call from completing. It returns nil if collectives are not compared.
func (k *Checker) submitLocked(c *core.Comm, mine *summary) *request.Request {
	if k.ignores("collective") {
		return nil
	}
	whole := c.Whole()
	g := &gathering{Request: k.joins.Pending(), checker: k, whole: whole}
	g.parent, g.children = placeInTree(whole.Rank(), whole.Size())
	if g.children != nil {
		g.need = k.engine.Need(false)
	}
	text, _ := json.Marshal(mine) // it holds only numbers and strings
	g.runs, g.texts, g.missing = []run{{1, text}}, make([][]byte, len(g.children)), len(g.children)+1
	if before := k.gatherings[whole]; before != nil {
		before.next = g
		g.missing++
	}
	k.gatherings[whole] = g
	for i, child := range g.children {
		whole.IrecvNewLocked(child, summaryTag, func(size int64) datatype.Buffer {
			g.texts[i] = make([]byte, size)
			return datatype.Bytes(g.texts[i])
		}).Then(g)
	}
	if whole.Rank() != coordinator {
		whole.IrecvNewLocked(g.parent, summaryTag, func(int64) datatype.Buffer { return datatype.Buffer{} }).Then((*answer)(g))
	}
	g.arrived()
	return g.Request
}

// placeInTree returns the parent of a rank, which for the coordinator is itself, and its children.
func placeInTree(rank, size int) (parent int, children []int) {
	for top, end := coordinator, size; ; {
		each := (end - top - 1 + radix - 1) / radix // the ranks in a subtree of top's
		if top == rank {
			for child := top + 1; child < end; child += each {
				children = append(children, child)
			}
			return parent, children
		}
		parent, top = top, rank-(rank-top-1)%each
		end = min(top+each, end)
	}
}

// run is consecutive ranks that have the same summary.
type run struct {
	Ranks   int
	Summary json.RawMessage
}

// gathering is one rank's part in the comparison of one call. Its methods need the lock, except abort.
type gathering struct {
	*request.Request
	checker  *Checker
	whole    *core.Comm
	parent   int
	children []int
	runs     []run    // of this rank, and once nothing is missing of its subtree
	texts    [][]byte // the runs of each child, as they arrive
	// missing counts the children's runs, this rank's own, and the call before if that has yet to go up.
	missing  int
	next     *gathering    // the call after, which waits for this one to go up
	answered bool          // the parent has answered, or never will
	need     progress.Need // the others wait for this rank even while it is outside MPI
}

// Completed implements request.Observer, for the receive of a child's runs.
func (g *gathering) Completed(part *request.Request) {
	_, err := part.Finish()
	g.Err = cmp.Or(g.Err, err)
	g.arrived()
}

// arrived counts one thing that was missing. After the last it passes the runs up, or compares them.
func (g *gathering) arrived() {
	g.missing--
	if g.missing > 0 {
		return
	}
	for _, text := range g.texts {
		var theirs []run
		_ = json.Unmarshal(text, &theirs) // after a failed receive the coordinator finds that ranks are missing
		for _, r := range theirs {
			if last := &g.runs[len(g.runs)-1]; bytes.Equal(last.Summary, r.Summary) {
				last.Ranks += r.Ranks
			} else {
				g.runs = append(g.runs, r)
			}
		}
	}
	k, next := g.checker, g.next
	if next == nil {
		delete(k.gatherings, g.whole)
	}
	switch {
	case g.whole.Rank() != coordinator:
		text, _ := json.Marshal(g.runs) // each summary is JSON
		g.whole.PostLocked(datatype.Bytes(text), g.parent, summaryTag)
		g.finishIfAnswered()
	case k.aborting || g.Err == nil && !k.compareLocked(g.whole, g.runs):
		k.aborting = true // later calls are out of step because of this one
		g.need.Release()
		go g.abort()
	default:
		g.answered = true
		g.finishIfAnswered()
	}
	if next != nil {
		next.arrived()
	}
}

// answer is a gathering as the observer of its parent's answer.
type answer gathering

func (a *answer) Completed(part *request.Request) {
	_, err := part.Finish()
	a.Err, a.answered = cmp.Or(a.Err, err), true
	(*gathering)(a).finishIfAnswered()
}

// finishIfAnswered passes the answer down. After an error the others go on to the call itself, which fails for them too.
func (g *gathering) finishIfAnswered() {
	if !g.answered || g.missing > 0 {
		return
	}
	g.need.Release()
	for _, child := range g.children {
		g.whole.PostLocked(datatype.Buffer{}, child, summaryTag)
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
