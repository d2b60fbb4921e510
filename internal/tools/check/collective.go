package check

import (
	"hash/fnv"
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// card is one rank's account of a collective call. Its ranks are those of the whole communicator.
type card struct {
	Site string
	Form string // the operation, and whether it blocks
	Root int    `json:",omitempty"` // negative if the rank takes no part
	Op   string `json:",omitempty"`
	// Side tells the groups of an intercommunicator apart. Within one, ranks have the same Cut of a
	// result into blocks.
	Side int    `json:",omitempty"`
	Cut  uint64 `json:",omitempty"`
	// Alike holds the blocks of a call in which all blocks of all ranks are alike. Other calls have edges.
	Alike         []block `json:",omitempty"`
	Sends, Recvs  []edge  `json:",omitempty"`
	AcceptsShorts bool    `json:",omitempty"` // the call works with a block that is shorter than its room
}

// block is data, and what its rank does with it.
type block struct {
	data
	Verb string
}

// edge is a block for one peer. Slot tells apart several between two neighbours.
type edge struct {
	data
	Peer, Slot int
}

// Collective is that of core.Comm. It starts only once the ranks are known to agree.
func (c *Call) Collective(call coll.Call) error {
	mine, u := c.describe(call, "blocking")
	if mine == nil {
		return c.comm.Collective(&call)
	}
	r := c.rank
	r.Engine.Lock()
	(&operation{use: u, rank: r, site: c.site, unguarded: true}).claim()
	err := c.comm.Backstage().Attend(func() *request.Request { return r.agree(c.comm, mine) })
	r.Engine.Unlock()
	if err != nil {
		return err
	}
	return c.comm.Collective(&call)
}

// Icollective is that of core.Comm. The comparison runs beside the call.
func (c *Call) Icollective(call coll.Call) (request.Ref, error) {
	mine, u := c.describe(call, "nonblocking")
	if mine == nil {
		return c.comm.Icollective(&call)
	}
	agreement := c.agree(mine)
	ref, err := c.comm.Icollective(&call)
	return c.join(ref, err, agreement, u)
}

// CollectiveInit is that of core.Comm, but it returns the function that starts the call. The first
// start waits for the comparison too.
func (c *Call) CollectiveInit(call coll.Call) (start func() (request.Ref, error), err error) {
	mine, u := c.describe(call, "persistent")
	var agreement *request.Request
	if mine != nil {
		agreement = c.agree(mine)
	}
	p, err := c.comm.CollectiveInit(&call)
	if err != nil {
		return nil, err
	}
	return func() (request.Ref, error) {
		ref, err := p.Start()
		first := agreement
		agreement = nil
		return c.join(ref, err, first, u)
	}, nil
}

func (c *Call) agree(mine *card) *request.Request {
	c.rank.Engine.Lock()
	defer c.rank.Engine.Unlock()
	return c.rank.agree(c.comm, mine)
}

// join makes one operation of a call that has started and its agreement, which may be nil.
func (c *Call) join(ref request.Ref, err error, agreement *request.Request, u use) (request.Ref, error) {
	if err != nil {
		return ref, err
	}
	if agreement != nil {
		c.rank.Engine.Lock()
		ref = c.rank.joins.Both(ref.Request, agreement).Ref()
		c.rank.Engine.Unlock()
	}
	return c.own(ref, u, false, nil), nil
}

// describe returns no card for a call that is exempt, or that the core will refuse.
func (c *Call) describe(call coll.Call, form string) (*card, use) {
	given, stage := call.Root, c.comm.Backstage()
	if c.exempt(0) || !stage.Complete(&call) {
		return nil, use{}
	}
	o := call.Operation
	sends, recvs, _ := c.comm.BlockCounts(o, given) // Complete has checked it
	local, remote := stage.Starts()
	mine := &card{Site: c.site.String(), Form: form + " " + o.String(), Op: c.Op, Side: local}
	if o.Rooted() {
		if mine.Root = given; given == core.Root {
			mine.Root = stage.Whole().Rank()
		} else if given >= 0 {
			mine.Root += remote
		}
	}
	out, in := side{whole: call.Send, count: sends, of: c.Out, each: c.Outs}, side{whole: call.Recv, count: recvs, of: c.In, each: c.Ins}
	if o.Irregular() {
		out.list, in.list = call.Blocks.Send, call.Blocks.Recv
		mine.AcceptsShorts = o != coll.Allgatherv
	}
	switch root := given == core.Root || given == c.comm.Rank() && !c.comm.Inter(); {
	case o == coll.Bcast && root:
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
	return mine, usage(&call, out, in)
}

func (mine *card) describeReduction(call *coll.Call, out, in side) {
	switch {
	case out.count > 0:
		mine.Alike = []block{{out.of.first(out.whole.Size()), "reduces"}}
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

func usage(call *coll.Call, out, in side) use {
	switch {
	case !call.InPlace:
		return use{out.buffers(), in.buffers()}
	case call.Operation == coll.Scatter || call.Operation == coll.Scatterv:
		return use{reads: out.buffers()}
	}
	return use{writes: append(out.buffers(), in.buffers()...)}
}

// side is what a rank sends in a call, or what it receives.
type side struct {
	whole datatype.Buffer
	list  []datatype.Buffer // takes its place, unless it is empty
	count int               // of blocks
	of    Type
	each  []Type
	// A call with edges has these for each. A negative peer is missing. One block may serve them all.
	peers, slots []int
}

func (s *side) block(i int) (datatype.Buffer, Type) {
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
	return []block{{t.first(buf.Size()), verb}}
}

func (s *side) edges() (edges []edge) {
	for i, peer := range s.peers {
		if peer >= 0 {
			buf, t := s.block(i)
			edges = append(edges, edge{t.first(buf.Size()), peer, s.slots[i]})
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
func (c *Call) route(o coll.Operation, root int, out, in *side) {
	if o.Neighborly() {
		sources, destinations, cartesian, _ := c.comm.Neighbors() // Complete has checked it
		out.neighbors(destinations, cartesian, 1)
		in.neighbors(sources, cartesian, 0)
		return
	}
	_, remote := c.comm.Backstage().Starts()
	toRoot, fromRoot := o == coll.Gather || o == coll.Gatherv, o == coll.Scatter || o == coll.Scatterv
	for s, single := range map[*side]bool{out: toRoot, in: fromRoot} {
		for peer := range c.comm.RemoteSize() {
			if s.count > 0 && (!single || peer == root) {
				s.peers, s.slots = append(s.peers, remote+peer), append(s.slots, 0)
			}
		}
	}
}

// neighbors numbers the edges between two ranks in order. On a grid, what leaves one way arrives
// from the other, and so the sender flips the number.
func (s *side) neighbors(peers []int, cartesian bool, flip int) {
	seen := map[int]int{}
	s.peers = peers
	for i, peer := range peers {
		slot := seen[peer]
		if seen[peer]++; cartesian {
			slot = i ^ flip
		}
		s.slots = append(s.slots, slot)
	}
}
