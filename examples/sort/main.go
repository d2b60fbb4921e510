// Sort orders random keys that are spread over the ranks, by sample sort: the ranks agree on
// splitters from a sample, and each sends every other the keys that belong there. The program
// checks that the result is in order and holds the same keys.
//
//	covey run -n 4 ./examples/sort [-keys 1000000]
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/covey-mpi/covey/mpi"
)

func main() {
	count := flag.Uint("keys", 1_000_000, "keys on each rank")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, int(*count)) })
}

func run(world *mpi.Comm, count int) error {
	random := rand.New(rand.NewPCG(1, uint64(world.Rank())))
	keys := make([]uint64, count)
	for i := range keys {
		keys[i] = random.Uint64()
	}
	before, err := summarise(world, keys)
	if err != nil {
		return err
	}
	keys, err = sampleSort(world, keys)
	if err != nil {
		return err
	}
	after, err := summarise(world, keys)
	if err != nil {
		return err
	}
	if !after.sorted || after.count != before.count || after.checksum != before.checksum {
		return errors.New("the result is not the input in order")
	}
	if world.Rank() == 0 {
		fmt.Printf("sorted %d keys on %d ranks\n", after.count, world.Size())
	}
	return nil
}

// sampleSort returns this rank's share of all the keys, in order. Lower ranks get lower keys.
func sampleSort(world *mpi.Comm, keys []uint64) ([]uint64, error) {
	ranks := world.Size()
	slices.Sort(keys)
	sample, samples := make([]uint64, ranks), make([]uint64, ranks*ranks)
	for i := 0; i < ranks && len(keys) > 0; i++ {
		sample[i] = keys[i*len(keys)/ranks]
	}
	if err := mpi.Allgather(world, sample, samples); err != nil {
		return nil, err
	}
	slices.Sort(samples)

	var sends []mpi.Request
	for rank := range ranks {
		end := len(keys)
		if rank < ranks-1 {
			end, _ = slices.BinarySearch(keys, samples[(rank+1)*ranks+ranks/2])
		}
		send, err := mpi.Isend(world, keys[:end], rank, 0)
		if err != nil {
			return nil, err
		}
		sends, keys = append(sends, send), keys[end:]
	}
	var share []uint64
	for range ranks {
		part, _, err := mpi.RecvNew[uint64](world, mpi.AnySource, 0)
		if err != nil {
			return nil, err
		}
		share = append(share, part...)
	}
	slices.Sort(share)
	return share, mpi.WaitAll(sends...)
}

// summary describes a run of keys.
type summary struct {
	count, checksum uint64
	first, last     uint64
	sorted          bool
}

// then describes one run followed by another. It is a reduction that depends on rank order.
func then(a, b summary) summary {
	if a.count == 0 {
		return b
	}
	if b.count == 0 {
		return a
	}
	return summary{a.count + b.count, a.checksum + b.checksum, a.first, b.last, a.sorted && b.sorted && a.last <= b.first}
}

// summarise describes the keys of all ranks, taken in rank order.
func summarise(world *mpi.Comm, keys []uint64) (summary, error) {
	s := []summary{{sorted: true}}
	for _, key := range keys {
		s[0] = then(s[0], summary{1, key * (key>>29 | 1), key, key, true})
	}
	err := mpi.Allreduce(world, s, s, mpi.Elementwise(then))
	return s[0], err
}
