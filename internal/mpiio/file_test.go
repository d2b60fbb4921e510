package mpiio_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

const ranks = 3

var octet = datatype.Basic(datatype.Byte, 1, 1)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func withFile(t *testing.T, name string, run func(f *mpiio.File, rank int) error, params ...string) {
	t.Helper()
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		f, err := mpiio.Open(goapi.ToCore(world), mpiio.Config{Name: name, Flag: os.O_RDWR})
		if err != nil {
			return err
		}
		if err := run(f, world.Rank()); err != nil {
			return err
		}
		return f.Close()
	}, params...)
}

func newFile(t *testing.T, content []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// randomType returns a type, and its model: the offset of each of its bytes.
func randomType(r *rand.Rand, depth int, shuffled bool) (*datatype.Type, []int64) {
	if depth == 0 {
		return octet, []int64{0}
	}
	old, inner := randomType(r, depth-1, shuffled)
	_, extent := old.Extent()
	var blocks []datatype.Block
	regular, length, gap, end := r.IntN(2) == 0, 1+r.Int64N(3), r.Int64N(4), int64(0)
	for range 1 + r.IntN(12/depth) {
		if !regular {
			length, gap = 1+r.Int64N(3), r.Int64N(4)
		}
		blocks = append(blocks, datatype.Block{Displacement: end + gap, Length: length, Type: old})
		end += gap + length*extent
	}
	if shuffled {
		r.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
	}
	var offsets []int64
	for _, b := range blocks {
		for i := range b.Length {
			for _, offset := range inner {
				offsets = append(offsets, b.Displacement+i*extent+offset)
			}
		}
	}
	return must(datatype.Resized(must(datatype.Indexed(blocks)), 0, end+r.Int64N(3))), offsets
}

// randomAccess returns an access with no data, and the offset of each of its bytes.
func randomAccess(r *rand.Rand) (mpiio.Access, []int64) {
	tile, model := randomType(r, r.IntN(4), r.IntN(12) == 0)
	_, extent := tile.Extent()
	displacement, position, offsets := r.Int64N(200), r.Int64N(100), make([]int64, r.IntN(5)*r.IntN(150))
	for i := range offsets {
		p := position + int64(i)
		offsets[i] = displacement + p/tile.Size()*extent + model[p%tile.Size()]
	}
	return mpiio.Access{View: must(mpiio.NewView(displacement, tile)), Position: position}, offsets
}

// everyOther returns a buffer of n bytes that is not contiguous.
func everyOther(n int) datatype.Buffer {
	return must(datatype.Resized(octet, 0, 2)).At(unsafe.Pointer(&make([]byte, 2*n+1)[0]), 0, int64(n))
}

func TestRandomViewsMatchAModel(t *testing.T) {
	for _, btl := range []string{"btl=self,sm", "btl=self,tcp"} {
		name := newFile(t, nil)
		withFile(t, name, func(f *mpiio.File, rank int) error {
			for seed := range uint64(30) {
				if err := trial(f, name, rank, rand.New(rand.NewPCG(seed, 1))); err != nil {
					return fmt.Errorf("seed %d: %w", seed, err)
				}
			}
			return nil
		}, btl, "btl_tcp_if_include=lo")
	}
}

func TestAFileSystemThatRefusesDirectAccessStillWorks(t *testing.T) {
	name := newFile(t, nil)
	withFile(t, name, func(f *mpiio.File, rank int) error {
		err := errors.Join(f.TreatAsIncoherent(), f.SetAtomic(true))
		return errors.Join(err, trial(f, name, rank, rand.New(rand.NewPCG(1, 1))))
	})
}

// trial has every rank write one view and read another. Writes overlap, but agree on each byte.
func trial(f *mpiio.File, name string, rank int, r *rand.Rand) error {
	model := bytes.Repeat([]byte{0xff}, r.IntN(1500))
	if err := f.Truncate(0); err != nil {
		return err
	}
	if rank == 0 {
		must(f.Do(mpiio.Access{View: mpiio.Whole, Data: datatype.Bytes(model), Write: true}))
	}
	hints := mpiio.Hints{Window: 30 + r.Int64N(400), Aggregators: 1 + r.Int64N(ranks), StripeSize: 1 + r.Int64N(60)}
	hints.Reads, hints.Writes = mpiio.Automatic+mpiio.Buffering(r.IntN(5)%3), mpiio.Automatic+mpiio.Buffering(r.IntN(5)%3)
	if err := errors.Join(f.SetHints(hints), f.SetAtomic(r.IntN(8) == 0)); err != nil {
		return err
	}
	for _, write := range []bool{true, false} {
		var a mpiio.Access
		var want []byte
		collective := r.IntN(4) > 0
		for other := range ranks {
			access, offsets := randomAccess(r)
			var data []byte
			for _, offset := range offsets {
				if write {
					model = append(model, make([]byte, max(0, int(offset)+1-len(model)))...)
					model[offset] = byte(offset%250 + 1)
				} else if offset >= int64(len(model)) {
					break
				}
				data = append(data, model[offset])
			}
			if access.Data = datatype.Bytes(make([]byte, len(offsets))); r.IntN(2) == 0 {
				access.Data = everyOther(len(offsets))
			}
			if other == rank {
				a, want = access, data
			}
		}
		if a.Write, a.Collective = write, collective; write {
			a.Data.Unpack(want, 0)
		}
		n, err := perform(f, a, (r.IntN(2)+rank)%2 == 0)
		got := make([]byte, a.Data.Size())
		if a.Data.Pack(got, 0); err != nil || n != int64(len(want)) || !bytes.Equal(got, slices.Concat(want, make([]byte, len(got)-len(want)))) {
			return errors.Join(fmt.Errorf("write=%t moved %d bytes %v, want %v", write, n, got, want), err)
		}
		if err := f.SetHints(mpiio.Hints{}); err != nil { // as a barrier
			return err
		}
		if got := must(os.ReadFile(name)); !bytes.Equal(got, model) {
			return fmt.Errorf("the file is %v, want %v", got, model)
		}
	}
	return nil
}

func perform(f *mpiio.File, a mpiio.Access, background bool) (int64, error) {
	if !background {
		return f.Do(a)
	}
	status, err := must(f.Start(a)).Wait()
	return status.Bytes, err
}

func interleaving(rank int) mpiio.Access {
	view := must(mpiio.NewView(int64(rank), must(datatype.Resized(octet, 0, ranks))))
	return mpiio.Access{View: view, Data: datatype.Bytes(make([]byte, 100)), Write: true, Collective: true}
}

func TestOneAggregatorsFullDiskFailsEveryRank(t *testing.T) {
	withFile(t, "/dev/full", func(f *mpiio.File, rank int) error {
		if n, err := f.Do(interleaving(rank)); n != 0 || errs.ClassOf(err) != errs.NoSpace {
			t.Errorf("rank %d wrote %d bytes: %v", rank, n, err)
		}
		return nil
	})
}

func TestOneRanksRefusalFailsEveryRankAndWritesNothing(t *testing.T) {
	withFile(t, newFile(t, nil), func(f *mpiio.File, rank int) error {
		a := interleaving(rank)
		if rank == 1 {
			a.Position = -1
		}
		if _, err := f.Do(a); errs.ClassOf(err) != errs.Arg || must(f.Size()) != 0 {
			t.Errorf("rank %d: %v", rank, err)
		}
		return nil
	})
}

func TestSharedPointerIsServedWhileRankZeroIsAway(t *testing.T) {
	const turns = 50
	starts := make(chan int64)
	withFile(t, newFile(t, nil), func(f *mpiio.File, rank int) error {
		if rank > 0 {
			for range turns {
				starts <- must(f.Advance(1))
			}
			return nil
		}
		seen := map[int64]bool{}
		for range turns * (ranks - 1) {
			seen[<-starts] = true
		}
		if end := must(f.Advance(0)); end != turns*(ranks-1) || len(seen) != int(end) {
			t.Errorf("the pointer is at %d, after %d different starts", end, len(seen))
		}
		return nil
	})
}

func TestAtomicAccessesAreWhole(t *testing.T) {
	view := must(mpiio.NewView(0, must(datatype.Resized(octet, 0, 3000))))
	withFile(t, newFile(t, nil), func(f *mpiio.File, rank int) error {
		err := f.SetAtomic(true)
		for range 20 {
			data := bytes.Repeat([]byte{byte(rank + 1)}, 100)
			must(f.Do(mpiio.Access{View: view, Data: datatype.Bytes(data), Write: true}))
			must(f.Do(mpiio.Access{View: view, Data: datatype.Bytes(data)}))
			if bytes.Count(data, data[:1]) != len(data) {
				t.Errorf("rank %d read a mixture: %v", rank, data)
			}
		}
		return err
	})
}

func TestRangeLocksExcludeOnlyWhereTheyOverlap(t *testing.T) {
	var total atomic.Int64
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		lock, rank := mpiio.NewRangeLock(goapi.ToCore(world), 0), int64(world.Rank())
		defer lock.Close()
		err := errors.Join(lock.Lock(rank, rank+1, true), world.Barrier(), lock.Unlock())
		err = errors.Join(err, lock.Lock(0, ranks, false), world.Barrier(), lock.Unlock())
		for range 50 {
			err = errors.Join(err, lock.Lock(rank, ranks, true))
			before := total.Load()
			runtime.Gosched()
			total.Store(before + 1)
			err = errors.Join(err, lock.Unlock())
		}
		return errors.Join(err, world.Barrier())
	})
	if total.Load() != 50*ranks {
		t.Errorf("the total is %d, not %d", total.Load(), 50*ranks)
	}
}
