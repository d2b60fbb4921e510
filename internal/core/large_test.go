package core_test

import (
	"bytes"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/data/topo"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
)

// alone is the launcher of a rank whose peers do not exist.
type alone struct{ pmi.Client }

func (alone) Fence() error { return nil }

// mirror is a messaging layer that counts what a rank sends and receives. Every peer sends what the
// rank last sent, or zeros where that has another length.
type mirror struct {
	pml.Module
	in              *core.Instance
	last            []byte
	messages, bytes int64
}

func (m *mirror) done(size int64) *request.Request {
	m.messages, m.bytes = m.messages+1, m.bytes+size
	r := m.in.PendingLocked()
	r.Status.Bytes = size
	r.Complete()
	return r
}

func (*mirror) TrySend(*pml.Comm, datatype.Buffer, int, int) bool { return false }

func (m *mirror) Isend(_ *pml.Comm, buf datatype.Buffer, _, _ int, _ pml.Mode) *request.Request {
	m.last = append(m.last[:0], buf.Bytes()...)
	return m.done(buf.Size())
}

// In a window, peers make no access, and answer with an empty message.
func (m *mirror) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	switch {
	case c.Owner == pml.OwnedByWindow && source == request.AnySource:
		return m.Module.Irecv(c, buf, source, tag)
	case c.Owner == pml.OwnedByWindow && tag >= 0:
		return m.done(0)
	}
	return m.Receive(buf)
}

func (m *mirror) Receive(buf datatype.Buffer) *request.Request {
	clear(buf.Bytes())
	if len(m.last) == len(buf.Bytes()) {
		copy(buf.Bytes(), m.last)
	}
	return m.done(buf.Size())
}

func (m *mirror) Iprobe(_ *pml.Comm, _, _ int, take *pml.Message) *request.Request {
	*take = m
	r := m.in.PendingLocked()
	r.Status.Bytes = int64(len(m.last))
	r.Complete()
	return r
}

// oneRankOf starts rank 0 of a job with 100 ranks on each host. It is the busiest, since it leads its host.
func oneRankOf(t *testing.T, size int, params ...string) *mirror {
	job := pmi.NewJob(size, false)
	job.Placement = pmi.Placement{{Each: 100, End: size}}
	m := &mirror{}
	config := core.Config{Components: components.All(), PMI: alone{obtain(pmi.NewStore(job, nil).Join(0))}}
	config.Components.Tools = []*core.ToolComponent{{Open: func(in *core.Instance, _ *core.Config) (*core.Tool, error) {
		return &core.Tool{WrapPMLLocked: func(inner pml.Module) pml.Module {
			m.Module, m.in = inner, in
			return m
		}}, nil
	}}}
	config.Environ = localjob.Environ(append([]string{"pml=ob1", "btl=self", "coll=^sm"}, params...))
	t.Cleanup(obtain(core.Start(config)).Close)
	return m
}

func idup(c *core.Comm) (*core.Comm, error) {
	fresh, ref, err := c.Idup()
	if err == nil {
		_, err = ref.Wait()
	}
	return fresh, err
}

// meetTwin makes an intercommunicator with a side that says what c's leader does, but starts at another process.
func meetTwin(c *core.Comm, first pmi.Proc) (*core.Comm, error) {
	ours := c.Group().Runs()
	theirs := []group.Run{{First: first, Stride: ours[0].Stride, Size: ours[0].Size}}
	return c.IntercommOver(0, func(out []byte) ([]byte, error) {
		return bytes.Replace(out, datatype.Of(ours).Bytes(), datatype.Of(theirs).Bytes(), 1), nil
	})
}

func TestConstructorsCostTheLogarithmOfTheRanks(t *testing.T) {
	for _, size := range []int{1000, 10_000, 100_000} {
		m := oneRankOf(t, size)
		world := m.in.World()
		cart := func() (*core.Comm, error) { return world.Cart([]int{10, size / 100, 10}, make([]bool, 3)) }
		grid := obtain(cart())
		obtain(grid.Dup()) // a communicator's first collective finds its hosts
		even := obtain(obtain(world.Cart([]int{size / 2, 2}, make([]bool, 2))).CartSub([]bool{true, false}))
		intercomm := func() (*core.Comm, error) { return meetTwin(even, world.Group().Proc(1)) }
		inter := obtain(intercomm())
		obtain(inter.Dup())
		for _, c := range []struct {
			name      string
			make      func() (*core.Comm, error)
			ranks     int
			exchanges int64
			extra     int64 // bytes that do not depend on the size
		}{
			{"dup", world.Dup, size, 1, 0},
			{"idup", func() (*core.Comm, error) { return idup(world) }, size, 1, 0},
			{"grid", cart, size, 1, 0},
			{"plane of a grid", func() (*core.Comm, error) { return grid.CartSub([]bool{true, false, true}) }, 100, 1, 0},
			{"graph", func() (*core.Comm, error) { return world.Graph([]int{1, 2}, []int{1, 0}) }, 2, 1, 0},
			{"adjacent", func() (*core.Comm, error) { return world.Adjacent(&topo.Adjacency{}) }, size, 1, 0},
			{"distributed graph", func() (*core.Comm, error) { return world.Distribute([]core.Edge{{To: 1}}, false) }, size, 2, 0},
			{"split by host", func() (*core.Comm, error) { return world.SplitByHost(0) }, 100, 2, 2 * 100 * 24},
			{"create", func() (*core.Comm, error) { return world.Create(m.in.Self().Group()) }, 1, 2, 0},
			{"intercommunicator", intercomm, size / 2, 6, 0},
			{"dup of that", inter.Dup, size / 2, 1, 0},
			{"idup of that", func() (*core.Comm, error) { return idup(inter) }, size / 2, 1, 0},
			{"merge", func() (*core.Comm, error) { return inter.Merge(true) }, size, 2, 0},
		} {
			var before, after runtime.MemStats
			m.messages, m.bytes, m.last = 0, 0, m.last[:0]
			runtime.ReadMemStats(&before)
			fresh := obtain(c.make())
			runtime.ReadMemStats(&after)
			steps := c.exchanges * 4 * int64(bits.Len(uint(size)))
			allocated := after.TotalAlloc - before.TotalAlloc
			if fresh.Size() != c.ranks || fresh.PML().Contexts != nil || m.messages > steps || m.bytes > 24*steps+c.extra || allocated > 128<<10 {
				t.Errorf("%s on %d ranks gave %d, and took %d messages of %d bytes and %d of memory", c.name, size, fresh.Size(), m.messages, m.bytes, allocated)
			}
		}
	}
}

// Only the table of contacts grows with the other job. The leader, which also gathers its own side's, keeps no more.
func TestConnectingKeepsOneRowForEachRankOfTheOtherJob(t *testing.T) {
	const row = 96
	for _, size := range []int{1000, 10_000, 100_000} {
		m := oneRankOf(t, size, "btl=self,tcp")
		var before, after runtime.MemStats
		var inter *core.Comm
		for job := range uint32(2) { // the first opens the transports
			m.messages, m.last = 0, nil
			runtime.GC()
			runtime.ReadMemStats(&before)
			inter = obtain(meetTwin(m.in.World(), pmi.Proc{Job: m.in.Proc().Job ^ 1<<job}))
		}
		m.last = nil
		runtime.GC()
		runtime.ReadMemStats(&after)
		kept := int(after.HeapAlloc) - int(before.HeapAlloc)
		if inter.RemoteSize() != size || inter.PML().Contexts != nil || m.messages > int64(40*bits.Len(uint(size))+size/50) || // the table goes in segments
			kept > 128<<10+row*size || after.Mallocs-before.Mallocs > 1000 {
			t.Errorf("%d ranks took %d messages and %d allocations, and kept %d bytes", size, m.messages, after.Mallocs-before.Mallocs, kept)
		}
	}
}

// Ranks that make communicators of their own must go on finding one context, in a bounded range.
func TestLargeCommunicatorsShareOneContextThoughRanksDiverge(t *testing.T) {
	err := localjob.Run(3, components.All(), []string{"mpi_comm_gather_limit=1"}, func(in *core.Instance) error {
		world, r := in.World(), rand.New(rand.NewPCG(uint64(in.World().Rank()), 0))
		for round := range 1500 {
			for range r.IntN(3) {
				insist(obtain(in.Self().Dup()).Free())
			}
			build := world.Dup
			if round%2 == 1 {
				build = func() (*core.Comm, error) { return in.FromGroup(world.Group(), "all", nil) }
			}
			c := obtain(build())
			hold(c.PML().Contexts == nil && c.Context() < 1000, "round %d has the context %d, and its peers %v", round, c.Context(), c.PML().Contexts)
			verify(c, []int{0, 1, 2}, []int{0, 1, 2}, round)
			insist(c.Free())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The first indices are all in use here, so the ranks must find vacancies among the rest.
func TestContextsDoNotCreepUpward(t *testing.T) {
	err := localjob.Run(3, components.All(), []string{"mpi_comm_gather_limit=1"}, func(in *core.Instance) error {
		r := rand.New(rand.NewPCG(uint64(in.World().Rank()), 0))
		for range 70 {
			obtain(in.Self().Dup())
		}
		for round := range 10_000 {
			for range r.IntN(3) {
				insist(obtain(in.Self().Dup()).Free())
			}
			c := obtain(in.World().Dup())
			hold(c.PML().Contexts == nil && c.Context() < 800, "round %d has the context %d, and its peers %v", round, c.Context(), c.PML().Contexts)
			insist(c.Free())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The allgathers start in whatever order the allreduces end, and after the parent has been freed.
func TestIdupsOfALargeCommunicatorOverlapThoughRanksDiverge(t *testing.T) {
	err := localjob.Run(5, components.All(), []string{"mpi_comm_gather_limit=1"}, func(in *core.Instance) error {
		ranks := []int{0, 1, 2, 3, 4}
		parent := obtain(in.World().Dup())
		var copies []*core.Comm
		var refs []request.Ref
		for round := range 6 {
			if round == 2 && parent.Rank() == 3 {
				obtain(in.Self().Dup())
			}
			fresh, ref, err := parent.Idup()
			insist(err)
			copies, refs = append(copies, fresh), append(refs, ref)
		}
		insist(parent.Free())
		for round, fresh := range slices.Backward(copies) {
			obtain(refs[round].Wait())
			hold(fresh.PML().Contexts == nil == (round < 2), "copy %d has the contexts %v", round, fresh.PML().Contexts)
			verify(fresh, ranks, ranks, round)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestGridsAndTheirPartsHaveTheRightRanks(t *testing.T) {
	onRanks(t, 9, func(world *core.Comm) {
		grid := obtain(world.Cart([]int{2, 2, 2}, make([]bool, 3)))
		hold(grid == nil == (world.Rank() == 8), "rank %d has the grid %v", world.Rank(), grid)
		for keep := 0; keep < 8 && grid != nil; keep++ {
			want := slices.DeleteFunc([]int{0, 1, 2, 3, 4, 5, 6, 7}, func(rank int) bool { return (rank^world.Rank())&^keep != 0 })
			verify(obtain(grid.CartSub([]bool{keep&4 != 0, keep&2 != 0, keep&1 != 0})), want, want, keep)
		}
	})
}

func TestARankMayStayOutOfASplitByHost(t *testing.T) {
	job := pmi.NewJob(5, true)
	job.Placement = pmi.Place([]int{0, 1, 0, 1, 0})
	onJob(t, job, func(world *core.Comm) {
		backwards := obtain(world.Split(0, -world.Rank()))
		if world.Rank() == 2 {
			hold(obtain(backwards.Split(core.Undefined, 0)) == nil, "it got a communicator")
			return
		}
		want := [][]int{{4, 0}, {3, 1}}[world.Rank()%2]
		verify(obtain(backwards.SplitByHost(0)), want, want, 0)
	})
}

func TestCombineGivesTheLowestFailure(t *testing.T) {
	onRanks(t, 5, func(world *core.Comm) {
		var own error
		if world.Rank() >= 2 {
			own = fmt.Errorf("fault %d", world.Rank())
		}
		sum, err := core.Combine(world, world.Rank(), func(a, b int) int { return a + b }, own, "add")
		hold(sum == 10 && (own != nil && err == own || own == nil && errs.Message(err) == "rank 2 could not add: fault 2"), "got %d, %v", sum, err) //nolint:errorlint // it is the same value
	})
}
