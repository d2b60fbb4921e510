package core

import (
	"cmp"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// ring is some ranks that exchange data in Bruck's pattern: in round k each sends to the rank 2^k
// places before it, and hears from the one 2^k places after it. It serves where no collective does,
// because the ranks have no communicator or do not know who has data for them. Its functions need the lock.
type ring struct {
	size, place int
	// shift sends bytes to one place, and returns those from another. It lets go of the lock at times.
	shift func(out []byte, to, from int) ([]byte, error)
}

func shiftOver[T any](r ring, distance int, out []T) ([]T, error) {
	in, err := r.shift(encode(out...), (r.place-distance+r.size)%r.size, (r.place+distance)%r.size)
	return decode[T](in), err
}

// gatherOver returns the value of each place.
func gatherOver[T any](r ring, mine T) ([]T, error) {
	held := []T{mine} // of this place and those after it
	for distance := 1; distance < r.size; distance *= 2 {
		more, err := shiftOver(r, distance, held[:min(distance, r.size-distance)])
		if err != nil {
			return nil, err
		}
		held = append(held, more...)
	}
	return slices.Concat(held[r.size-r.place:], held[:r.size-r.place]), nil
}

// maximum is a maximumFunc.
func (r ring) maximum(held []pml.Context) ([]pml.Context, error) {
	for distance := 1; distance < r.size; distance *= 2 {
		theirs, err := shiftOver(r, distance, held)
		if err != nil {
			return nil, err
		}
		for i := range theirs {
			theirs[i] = max(theirs[i], held[i])
		}
		held = theirs // the old list may still be on its way
	}
	return held, nil
}

// ringTag is below the tags of collectives, and above the one that a Checker has.
const ringTag = math.MinInt32 + 1

// ringOf returns a ring of the ranks at(0), at(1) and so on of an intracommunicator. The failure of any
// rank of c ends its waits, since a rank that has heard of one sends no more.
func (c *Comm) ringOf(size, place int, at func(place int) int) ring {
	return ring{size, place, func(out []byte, to, from int) (in []byte, err error) {
		c.PostLocked(datatype.Bytes(out), at(to), ringTag)
		r := c.IrecvNewLocked(at(from), ringTag, func(size int64) datatype.Buffer {
			in = make([]byte, size)
			return datatype.Bytes(in)
		})
		err = c.awaitLocked(c.instance.whileAliveLocked(&c.p.Peers, r))
		return in, err
	}}
}

// Routed is a value for another rank, or from one.
type Routed[T any] struct {
	Rank  int
	Value T
}

// Route is an all-to-all of values that hold no pointers, for ranks that each have few. It returns
// those for this rank in the order of their senders. Each rank of the intracommunicator sends
// log2(ranks) messages, and a value passes through at most as many ranks.
func Route[T any](c *Comm, out []Routed[T]) ([]Routed[T], error) {
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.unlock()
	type travelling struct {
		from, steps int32 // each bit of steps names a round in which it moves
		value       T
	}
	r, held := c.ringOf(c.Size(), c.Rank(), func(rank int) int { return rank }), make([]travelling, 0, len(out))
	for _, x := range out {
		held = append(held, travelling{int32(r.place), int32((r.place - x.Rank + r.size) % r.size), x.Value})
	}
	for distance := 1; distance < r.size; distance *= 2 {
		var leaving []travelling
		held = slices.DeleteFunc(held, func(t travelling) bool {
			leaves := int(t.steps)&distance != 0
			if leaves {
				leaving = append(leaving, t)
			}
			return leaves
		})
		arrived, err := shiftOver(r, distance, leaving)
		if err != nil {
			return nil, err
		}
		held = append(held, arrived...)
	}
	slices.SortStableFunc(held, func(a, b travelling) int { return cmp.Compare(a.from, b.from) })
	in := make([]Routed[T], len(held))
	for i, t := range held {
		in[i] = Routed[T]{int(t.from), t.value}
	}
	return in, nil
}
