package osc_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/mca/btl/self"
	"github.com/covey-mpi/covey/internal/mca/btl/sm"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
)

const ranks, share = 3, 20_000 // a target has a share of elements for each origin

var word = datatype.Basic(datatype.Signed, 4, 4)

var over = flag.String("over", "", "run on one created window with these parameters, as NAME=VALUE separated by spaces")

// onWindows runs f on a window of each kind, whose displacements count bytes from zero.
func onWindows(t *testing.T, f func(w *rma.Window) error) {
	chosen := setups
	if *over != "" {
		chosen = map[string]setup{"created": {flavor: rma.Created, params: strings.Fields(*over)}}
	}
	for name, s := range chosen {
		t.Run(name, func(t *testing.T) { s.run(t, f) })
	}
}

type setup struct {
	flavor  rma.Flavor
	params  []string
	fabric  *btltest.Fabric
	hosts   []int                       // a pattern that repeats; nil for one host
	network func(mtl.Module) mtl.Module // changes each network library, if set
}

var setups = map[string]setup{
	"sm allocated":     {flavor: rma.Allocated, params: []string{"osc=sm"}},
	"pt2pt shared":     {flavor: rma.Shared, params: []string{"osc=ucx"}},
	"pt2pt dynamic":    {flavor: rma.Dynamic, params: []string{"osc=^ucx,pt2pt"}},
	"created and tcp":  {flavor: rma.Created, params: []string{"btl=self,tcp"}},
	"created and rdma": {flavor: rma.Created, fabric: &btltest.Fabric{Seed: 1}},
	"hosts in blocks":  {flavor: rma.Allocated, hosts: []int{0, 0, 1}},
	"hosts in turn":    {flavor: rma.Allocated, hosts: []int{0, 1}},
}

func (s setup) job(t *testing.T, size int, f func(in *core.Instance) error) {
	linked, job := components.All(), pmi.NewJob(size, size > runtime.GOMAXPROCS(0))
	if s.fabric != nil {
		linked.BTL = []*btl.Component{self.Component, s.fabric.Over(btltest.Unreliable(sm.Component, s.fabric.Seed))}
	}
	for i := 0; i < len(linked.MTL) && s.network != nil; i++ {
		inner := linked.MTL[i]
		linked.MTL[i] = &mtl.Component{Component: inner.Component, Open: func(env mtl.Env) (param.Offer[mtl.Module], error) {
			offer, err := inner.Open(env)
			if err == nil {
				offer.Module = s.network(offer.Module)
			}
			return offer, err
		}}
	}
	if s.hosts != nil {
		job.Placement = pmi.Place(s.hosts)
	}
	if err := localjob.RunJob(job, linked, s.params, f); err != nil {
		t.Fatal(err)
	}
}

func (s setup) run(t *testing.T, f func(w *rma.Window) error) {
	s.job(t, ranks, func(in *core.Instance) error {
		memory := datatype.Of(make([]int32, ranks*share)).Bytes()
		w, err := rma.NewWindow(in.World(), rma.Config{Flavor: s.flavor, Memory: memory, Size: int64(len(memory)), Unit: 1})
		if err == nil && s.flavor == rma.Dynamic {
			err = errors.Join(w.Attach(0, memory[:1000], nil), w.Attach(1000, memory[1000:], nil))
		}
		if err == nil {
			err = errors.Join(w.Fence(true), f(w))
		}
		if err == nil {
			_, err = w.Free()
		}
		return err
	})
}

func access(o osc.Op, origin, result []int32, rank, at int, t *datatype.Type, count int) *rma.Access {
	a := osc.Access{Op: o, Origin: datatype.Of(origin), Result: datatype.Of(result), Rank: rank, Type: t, Count: int64(count)}
	return &rma.Access{Access: a, Displacement: 4 * int64(at), Fetch: result != nil}
}

// layout returns a type that takes n distinct elements of the first 3n, and their places.
func layout(r *rand.Rand, n int) (t *datatype.Type, places []int) {
	var blocks []datatype.Block
	for style, at := r.IntN(3), 0; len(places) < n; {
		length, gap := [...]int{n, 1, min(1+r.IntN(3), n-len(places))}[style], [...]int{0, 1, r.IntN(3)}[style]
		blocks = append(blocks, datatype.Block{Displacement: 4 * int64(at), Length: int64(length), Type: word})
		for i := range length {
			places = append(places, at+i)
		}
		at += length + gap
	}
	t, _ = datatype.Indexed(blocks) // it is too small to overflow
	return t, places
}

// step makes a random access to this rank's share of a target, and to the model of that.
func step(w *rma.Window, r *rand.Rand, rank int, model []int32) (check func() error, err error) {
	n := 1 + r.IntN([]int{4, 300, share / 3}[r.IntN(3)])
	t, places := layout(r, n)
	o, at := []osc.Op{osc.Put, osc.Get, osc.Sum, osc.Replace, osc.NoOp}[r.IntN(5)], r.IntN(share-3*n+1)
	origin, want, got := make([]int32, n), make([]int32, 2*n), make([]int32, 2*n)
	for i, place := range places {
		element := &model[at+place]
		origin[i], want[2*i] = r.Int32(), *element
		if o == osc.Sum {
			*element += origin[i]
		} else if !o.Reads() {
			*element = origin[i]
		}
	}
	a := access(o, origin, nil, rank, w.Rank()*share+at, t, 1)
	if a.Fetch = o.Reads() || o != osc.Put && r.IntN(2) == 0; a.Fetch {
		everyOther, _ := datatype.Vector(int64(n), 1, 8, word)
		a.Result = everyOther.At(unsafe.Pointer(&got[0]), 0, 1)
	}
	return func() error {
		if a.Fetch && !slices.Equal(got, want) {
			return fmt.Errorf("operation %d on %d elements of rank %d fetched the wrong data", o, n, rank)
		}
		return nil
	}, w.Access(a)
}

func TestAccessesMatchAModelInEveryKindOfEpoch(t *testing.T) {
	onWindows(t, func(w *rma.Window) error {
		r, models := rand.New(rand.NewPCG(1, uint64(w.Rank()))), new([ranks][share]int32)
		for round := range 60 {
			rank := r.IntN(ranks)
			var begin, end func() error
			switch round % 4 {
			case 0:
				begin, end = func() error { return w.Fence(false) }, func() error { return w.Fence(true) }
			case 1:
				begin, end = func() error { return w.Lock(rank, r.IntN(2) == 0, false) }, func() error { return w.Unlock(rank) }
			case 2:
				begin, end = func() error { return w.LockAll(false) }, w.UnlockAll
			default:
				begin = func() error { return errors.Join(w.Fence(true), w.Post(w.Group()), w.Start(w.Group())) }
				end = func() error {
					err := w.Complete()
					_, waitErr := w.Wait(true)
					return errors.Join(err, waitErr)
				}
			}
			err := begin()
			check, accessErr := step(w, r, rank, models[rank][:])
			if err := cmp.Or(err, accessErr, end(), check()); err != nil {
				return fmt.Errorf("round %d: %w", round, err)
			}
		}
		for rank := range ranks {
			got := make([]int32, share)
			err := errors.Join(w.Fence(false), w.Access(access(osc.Get, nil, got, rank, w.Rank()*share, word, share)), w.Fence(true))
			if err != nil || !slices.Equal(got, models[rank][:]) {
				return errors.Join(err, fmt.Errorf("rank %d does not hold what the model does", rank))
			}
		}
		return nil
	})
}

func TestAccumulatesOfAllThreadsAreAtomic(t *testing.T) {
	const threads, rounds = 3, 200
	onWindows(t, func(w *rma.Window) error {
		failures, ones := make([]error, threads), slices.Repeat([]int32{1}, 100)
		err := w.LockAll(false)
		var group sync.WaitGroup
		for thread := range threads {
			group.Go(func() {
				for range rounds {
					failures[thread] = cmp.Or(failures[thread], w.Access(access(osc.Sum, ones, nil, 0, 0, word, len(ones))))
					if _, done := w.Word(osc.Sum, 0, 0, 4, 1, 0); !done {
						failures[thread] = cmp.Or(failures[thread], w.Access(access(osc.Sum, ones[:1], nil, 0, 0, word, 1)))
					}
				}
			})
		}
		group.Wait()
		got, each := make([]int32, 2), int32(ranks*threads*rounds)
		err = errors.Join(err, errors.Join(failures...), w.UnlockAll(), w.Fence(false), w.Access(access(osc.Get, nil, got, 0, 0, word, 2)), w.Fence(true))
		if err == nil && !slices.Equal(got, []int32{2 * each, each}) {
			err = fmt.Errorf("the sums are %v, not %d and %d", got, 2*each, each)
		}
		return err
	})
}

func TestAnExclusiveLockExcludes(t *testing.T) {
	const rounds = 50
	onWindows(t, func(w *rma.Window) (err error) {
		n := []int32{0}
		for range rounds {
			err = cmp.Or(err, w.Lock(1, true, false), w.Access(access(osc.Get, nil, n, 1, 0, word, 1)), w.Flush(1, true))
			n[0]++
			err = cmp.Or(err, w.Access(access(osc.Put, n, nil, 1, 0, word, 1)), w.Unlock(1))
		}
		err = cmp.Or(err, w.Fence(false), w.Access(access(osc.Get, nil, n, 1, 0, word, 1)), w.Fence(true))
		if err == nil && n[0] != ranks*rounds {
			err = fmt.Errorf("the count is %d, not %d", n[0], ranks*rounds)
		}
		return err
	})
}

func TestARefusedAccessTouchesNothing(t *testing.T) {
	onWindows(t, func(w *rma.Window) error {
		ones, got := slices.Repeat([]int32{1}, share), make([]int32, ranks*share)
		if err := w.Access(access(osc.Put, ones, nil, 0, 0, word, share)); !errors.Is(err, errs.RMASync) {
			return errors.Join(errors.New("a put outside an epoch was not refused as such"), err)
		}
		for _, n := range []int{2, share} {
			err := errors.Join(w.Lock(0, false, false), w.Access(access(osc.Put, ones[:n], nil, 0, len(got)-n+1, word, n)), w.Unlock(0))
			if !errors.Is(err, errs.RMARange) {
				return errors.Join(fmt.Errorf("a put of %d elements past the end was not refused as such", n), err)
			}
		}
		err := errors.Join(w.Fence(false), w.Access(access(osc.Get, nil, got, 0, 0, word, len(got))), w.Fence(true))
		if err == nil && slices.Contains(got, 1) {
			err = errors.New("a refused put changed the window")
		}
		return err
	})
}
