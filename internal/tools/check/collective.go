package check

import (
	"hash/fnv"
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// summary describes one rank's arguments to a collective call. The ranks that it names are those of
// the whole communicator, which for an intercommunicator has both groups.
type summary struct {
	Site string
	Form string // the operation, and whether it blocks
	Root int    `json:",omitempty"` // negative if the rank takes no part
	Op   string `json:",omitempty"`
	// Side tells the groups of an intercommunicator apart. Cut is a hash of the counts of a
	// ReduceScatter, which must be equal within a group.
	Side int    `json:",omitempty"`
	Cut  uint64 `json:",omitempty"`
	// Alike holds the blocks of a call in which all blocks of all ranks are alike. Other calls have edges.
	Alike         []block `json:",omitempty"`
	Sends, Recvs  []edge  `json:",omitempty"`
	AcceptsShorts bool    `json:",omitempty"` // the call works with a block that is shorter than its buffer
}

// block is the signature of some data, and what its rank does with it, such as "sends".
type block struct {
	signature
	Verb string
}

// edge is a block to or from one peer. Index tells apart several between the same two neighbours.
type edge struct {
	signature
	Peer, Index int
}

// Collective implements core.CheckedCall. The call starts only once the coordinator has compared its summaries.
func (c *checkedCall) Collective(call coll.Call) error {
	mine, sides := c.describe(call, "blocking")
	if mine == nil {
		return c.comm.Collective(&call)
	}
	k := c.checker
	k.engine.Lock()
	(&operation{use: sides.use(), checker: k, site: c.site, unguarded: true}).acquire()
	err := c.comm.AwaitCollectiveLocked(func() *request.Request { return k.submitLocked(c.comm, mine) })
	k.engine.Unlock()
	if err != nil {
		return err
	}
	return c.comm.Collective(&call)
}

// Icollective implements core.CheckedCall. The comparison runs beside the call.
func (c *checkedCall) Icollective(call coll.Call) (request.Ref, error) {
	mine, sides := c.describe(call, "nonblocking")
	if mine == nil {
		return c.comm.Icollective(&call)
	}
	compared, results := c.submit(mine), c.shadowResults(&call, sides)
	results.fill()
	ref, err := c.comm.Icollective(&call)
	return c.join(ref, err, compared, sides.use(), results)
}

// CollectiveInit implements core.CheckedCall. The first start waits for the comparison too.
func (c *checkedCall) CollectiveInit(call coll.Call) (start func() (request.Ref, error), err error) {
	mine, sides := c.describe(call, "persistent")
	var compared *request.Request
	if mine != nil {
		compared = c.submit(mine)
	}
	u, results := sides.use(), c.shadowResults(&call, sides)
	unchecked, err := c.comm.CollectiveInit(&call)
	if err != nil {
		return nil, err
	}
	return func() (request.Ref, error) {
		results.fill()
		ref, err := unchecked()
		first := compared
		compared = nil
		return c.join(ref, err, first, u, results)
	}, nil
}

func (c *checkedCall) submit(mine *summary) *request.Request {
	c.checker.engine.Lock()
	defer c.checker.engine.Unlock()
	return c.checker.submitLocked(c.comm, mine)
}

// join makes one operation of a call that has started and of the wait for its comparison, which may be nil.
func (c *checkedCall) join(ref request.Ref, err error, compared *request.Request, u use, results shadows) (request.Ref, error) {
	if err != nil {
		return ref, err
	}
	if compared != nil {
		c.checker.engine.Lock()
		ref = c.checker.joins.Both(ref.Request, compared).Ref()
		c.checker.engine.Unlock()
	}
	return c.own(ref, u, false, results.deliverLocked), nil
}

// describe returns no summary for a call that is exempt, or that core will refuse.
func (c *checkedCall) describe(call coll.Call, form string) (*summary, sides) {
	given := call.Root
	if c.exempt() || !c.comm.CompleteCall(&call) {
		return nil, sides{}
	}
	o := call.Operation
	sends, recvs, _ := c.comm.BlockCounts(o, given) // CompleteCall has checked it
	local, remote := c.comm.GroupOffsets()
	mine := &summary{Site: c.site.String(), Form: form + " " + o.String(), Op: c.types.Op, Side: local}
	if o.Rooted() {
		mine.Root = given
		if given == core.Root {
			mine.Root = c.comm.Whole().Rank()
		} else if given >= 0 {
			mine.Root += remote
		}
	}
	out, in := side{whole: call.Send, count: sends, of: c.types.Send, each: c.types.Sends}, side{whole: call.Recv, count: recvs, of: c.types.Recv, each: c.types.Recvs}
	if o.Irregular() {
		out.list, in.list = call.Blocks.Send, call.Blocks.Recv
		mine.AcceptsShorts = o != coll.Allgatherv
	}
	isRoot := given == core.Root || given == c.comm.Rank() && !c.comm.Inter()
	switch {
	case o == coll.Bcast && isRoot:
		out, in = in, side{}
		fallthrough
	case o == coll.Bcast, !o.Reduces() && !o.Irregular() && !o.Neighborly() && !c.comm.Inter():
		mine.Alike = slices.Concat(out.sample("sends"), in.sample("receives"))
	case o.Reduces():
		mine.describeReduction(&call, out, in)
	default:
		c.route(o, given, &out, &in)
		mine.Sends, mine.Recvs = out.edges(), in.edges()
	}
	return mine, sides{out, in, call.Operation, call.InPlace}
}

func (mine *summary) describeReduction(call *coll.Call, out, in side) {
	switch {
	case out.count > 0:
		mine.Alike = []block{{signatureOf(out.of, out.whole.Size()), "reduces"}}
	case in.count > 0: // the root on an intercommunicator
		mine.Alike = in.sample("reduces")
	default:
		mine.Op = ""
	}
	if call.Operation == coll.ReduceScatter {
		h := fnv.New64()
		_, _ = h.Write(datatype.Of(call.Blocks.Sizes).Bytes())
		mine.Cut = h.Sum64()
	}
}

// sides is all the data of a call.
type sides struct {
	out, in   side
	operation coll.Operation
	inPlace   bool
}

func (s sides) use() use {
	switch {
	case !s.inPlace:
		return use{s.out.buffers(), s.in.buffers()}
	case s.operation == coll.Scatter || s.operation == coll.Scatterv:
		return use{reads: s.out.buffers()}
	}
	return use{writes: append(s.out.buffers(), s.in.buffers()...)}
}

// side is what a rank sends in a call, or what it receives.
type side struct {
	whole datatype.Buffer
	list  []datatype.Buffer // the blocks of an irregular call; if there are any, whole is unused
	count int               // of blocks
	of    core.Type
	each  []core.Type
	// These give the Peer and the Index of each edge, if the call has edges. A negative peer is a
	// missing neighbour. If count is 1, every edge carries that one block.
	peers, indexes []int
}

func (s *side) block(i int) (datatype.Buffer, core.Type) {
	t := s.of
	if i < len(s.each) {
		t = s.each[i]
	}
	if len(s.list) > 0 {
		return s.list[i], t
	}
	size := s.whole.Size() / int64(s.count)
	return s.whole.Slice(int64(i%s.count)*size, size), t
}

func (s *side) sample(verb string) []block {
	if s.count == 0 {
		return nil
	}
	buf, t := s.block(0)
	return []block{{signatureOf(t, buf.Size()), verb}}
}

func (s *side) edges() (edges []edge) {
	for i, peer := range s.peers {
		if peer >= 0 {
			buf, t := s.block(i)
			edges = append(edges, edge{signatureOf(t, buf.Size()), peer, s.indexes[i]})
		}
	}
	return edges
}

func (s *side) buffers() (buffers []datatype.Buffer) {
	if s.count > 0 && s.peers == nil {
		return []datatype.Buffer{s.whole}
	}
	for i, peer := range s.peers {
		if buf, _ := s.block(i); peer >= 0 && (s.count > 1 || buffers == nil) {
			buffers = append(buffers, buf)
		}
	}
	return buffers
}

// route gives each block its peer.
func (c *checkedCall) route(o coll.Operation, root int, out, in *side) {
	if o.Neighborly() {
		sources, destinations, cartesian, _ := c.comm.Neighbors() // CompleteCall has checked it
		out.neighbors(destinations, cartesian, 1)
		in.neighbors(sources, cartesian, 0)
		return
	}
	_, remote := c.comm.GroupOffsets()
	toRoot, fromRoot := o == coll.Gather || o == coll.Gatherv, o == coll.Scatter || o == coll.Scatterv
	for s, single := range map[*side]bool{out: toRoot, in: fromRoot} {
		for peer := range c.comm.RemoteSize() {
			if s.count > 0 && (!single || peer == root) {
				s.peers, s.indexes = append(s.peers, remote+peer), append(s.indexes, 0)
			}
		}
	}
}

// neighbors numbers the edges between two ranks in order. On a grid, the block that is sent to
// the next rank arrives there as the one from the previous rank, so the sender flips the lowest bit.
func (s *side) neighbors(peers []int, cartesian bool, flip int) {
	seen := map[int]int{}
	s.peers = peers
	for i, peer := range peers {
		index := seen[peer]
		seen[peer]++
		if cartesian {
			index = i ^ flip
		}
		s.indexes = append(s.indexes, index)
	}
}
