package tune

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/rules"
	"github.com/covey-mpi/covey/mpi"
)

const (
	// The sizes of a block that are timed go up from firstSize by factors of 4.
	firstSize = 256
	// An algorithm's time is its least in some rounds. A round repeats the call for about roundTime.
	rounds    = 3
	roundTime = time.Millisecond
	// An algorithm gets a rule if it takes less than this much of the time of Covey's own choice.
	worthARule = 0.9
	// warmUp is enough calls for a communicator to connect and to get its mailboxes.
	warmUp = 20
)

// operations are those whose size Open MPI's rules can name. Only the ranks know that of an alltoallv.
var operations = []coll.Operation{
	coll.Barrier, coll.Bcast, coll.Reduce, coll.Allreduce, coll.Gather, coll.Scatter,
	coll.Allgather, coll.Allgatherv, coll.Alltoall, coll.ReduceScatterBlock, coll.ReduceScatter,
}

type tuner struct {
	world    *mpi.Comm
	maxBytes int64
	out, in  []float64
	// These matter on rank 0, which is in every group.
	bar  bar
	file rules.File
}

// group is some ranks that are timed, and the communicators that their rules are to serve.
type group struct {
	ranks []int // ascending
	serve rules.Range
	rules.Distribution
}

// groupsOf returns ranks of the first host, then one rank from each of some hosts, and then all ranks. The
// first two are the levels of han.
func groupsOf(size int, hostOf func(rank int) int) (groups []group) {
	var local, leaders, all []int
	seen := map[int]bool{}
	for rank := range size {
		all = append(all, rank)
		if hostOf(rank) == hostOf(0) {
			local = append(local, rank)
		}
		if !seen[hostOf(rank)] {
			seen[hostOf(rank)], leaders = true, append(leaders, rank)
		}
	}
	// Each size serves the communicators above half of it.
	halving := func(ranks []int, d rules.Distribution) {
		for count := len(ranks); count > 1; count /= 2 {
			groups = append(groups, group{ranks[:count], rules.Range{Min: int64(count/2 + 1), Max: int64(count)}, d})
		}
	}
	halving(local, rules.SingleNode)
	halving(leaders, rules.OnePerNode)
	if len(leaders) > 1 && len(leaders) < size {
		groups = append(groups, group{all, rules.Range{Min: int64(size), Max: int64(size)}, rules.Anywhere})
	}
	return groups
}

func (t *tuner) run() error {
	groups := groupsOf(t.world.Size(), goapi.ToCore(t.world).Instance().Job().HostOf)
	length := max(t.maxBytes, int64(t.world.Size())*firstSize) / 8
	t.out, t.in = slices.Repeat([]float64{1}, int(length)), make([]float64, length)
	for _, g := range groups {
		for _, o := range operations {
			t.bar.total += len(t.sizes(o, len(g.ranks)))
		}
	}
	for _, g := range groups {
		// The barrier keeps the other ranks from starting on the next group meanwhile.
		if err := errors.Join(t.tuneGroup(g), t.world.Barrier()); err != nil {
			return err
		}
	}
	if t.world.Rank() != 0 {
		return nil
	}
	_, err := os.Stdout.Write(t.file.JSON())
	return err
}

func (t *tuner) sizes(o coll.Operation, ranks int) []int64 {
	if o == coll.Barrier {
		return []int64{0}
	}
	sizes, largest := []int64{firstSize}, t.maxBytes
	if o >= coll.ReduceScatterBlock {
		largest /= int64(ranks)
	}
	for size := int64(4 * firstSize); size <= largest; size *= 4 {
		sizes = append(sizes, size)
	}
	return sizes
}

func (t *tuner) tuneGroup(g group) error {
	_, member := slices.BinarySearch(g.ranks, t.world.Rank())
	c, err := t.world.Split(map[bool]int{true: 1}[member], 0)
	if err != nil {
		return err
	}
	for i := 0; member && i < len(operations); i++ {
		o := operations[i]
		found, err := t.tuneOperation(c, o)
		if err != nil {
			return fmt.Errorf("%v on %d ranks: %w", o, c.Size(), err)
		}
		// An entry with no rules still keeps a later one from applying.
		t.file[o] = append(t.file[o], rules.CommRule{Ranks: g.serve, Distribution: g.Distribution, Rules: found})
	}
	return c.Free()
}

// tuneOperation gives each size's winner the sizes from half of it to twice as much.
func (t *tuner) tuneOperation(c *mpi.Comm, o coll.Operation) (found []rules.SizeRule, err error) {
	choices := append([]rules.Choice{{}}, rules.Candidates(o)...)
	comms := make([]*mpi.Comm, len(choices))
	for i, choice := range choices {
		comms[i], err = c.Dup()
		if err != nil {
			return nil, err
		}
		goapi.ToCore(comms[i]).ForceAlgorithm(o, choice.Algorithm(o))
	}
	next := int64(0)
	for _, size := range t.sizes(o, c.Size()) {
		winner, err := t.fastest(comms, o, size)
		if err != nil {
			return nil, err
		}
		most := rules.MessageSize(c.Size(), &coll.Shape{Operation: o, Bytes: 2 * size})
		rule := rules.SizeRule{Sizes: rules.Range{Min: next, Max: most}, Choice: choices[winner]}
		next = most + 1
		if last := len(found) - 1; last >= 0 && found[last].Choice == rule.Choice && found[last].Sizes.Max+1 == rule.Sizes.Min {
			found[last].Sizes.Max = rule.Sizes.Max
		} else if winner > 0 {
			found = append(found, rule)
		}
		if t.world.Rank() == 0 {
			t.bar.advance(1, fmt.Sprintf("%v on %d ranks", o, c.Size()))
		}
	}
	for _, comm := range comms {
		err = errors.Join(err, comm.Free())
	}
	return found, err
}

// fastest returns the number of the communicator whose algorithm wins. The first has Covey's own choice.
func (t *tuner) fastest(comms []*mpi.Comm, o coll.Operation, size int64) (int, error) {
	least, repeats := slices.Repeat([]float64{math.Inf(1)}, len(comms)), slices.Repeat([]int{1}, len(comms))
	for round := range 1 + rounds {
		for i, c := range comms {
			if round == 0 && size <= firstSize {
				repeats[i] = warmUp
			}
			if round > 1 && least[i] > 2*slices.Min(least) { // it will not catch up
				continue
			}
			seconds, err := t.time(comms[0], goapi.ToCore(c), t.call(goapi.ToCore(c), o, size), repeats[i])
			if err != nil {
				return 0, err
			}
			if round > 0 {
				least[i] = min(least[i], seconds)
			}
			repeats[i] = int(min(roundTime.Seconds()/seconds, 1000)) + 1
		}
	}
	least[0] *= worthARule
	return slices.Index(least, slices.Min(least)), nil
}

// time returns the mean seconds of a call on the slowest rank. A barrier on another communicator comes before
// each call, since calls that overlap would show a rate and not a latency.
func (t *tuner) time(other *mpi.Comm, c *core.Comm, call coll.Call, repeats int) (float64, error) {
	var total time.Duration
	for range repeats {
		if err := other.Barrier(); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := c.Collective(&call); err != nil {
			return 0, err
		}
		total += time.Since(start)
	}
	mean := []float64{max(total, 1).Seconds() / float64(repeats)}
	err := mpi.Allreduce(other, mean, mean, mpi.Max)
	return mean[0], err
}

// call returns one with blocks of a size, and root 0.
func (t *tuner) call(c *core.Comm, o coll.Operation, size int64) coll.Call {
	sends, recvs, _ := c.BlockCounts(o, 0) // c has that rank
	call := coll.Call{
		Shape: coll.Shape{Operation: o},
		Send:  datatype.Of(t.out[:int64(sends)*size/8]), Recv: datatype.Of(t.in[:int64(recvs)*size/8]),
	}
	if o.Reduces() {
		call.Op, call.Unit, call.Commutes = op.Kernel[float64](op.Sum[float64]), 8, true
	}
	if o == coll.ReduceScatter {
		call.Blocks = &coll.Blocks{Sizes: slices.Repeat([]int64{size}, sends)}
	}
	if o == coll.Allgatherv {
		call.Blocks = &coll.Blocks{}
		for i := range int64(recvs) {
			call.Blocks.Recv = append(call.Blocks.Recv, call.Recv.Slice(i*size, size))
		}
	}
	return call
}
