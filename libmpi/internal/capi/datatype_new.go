package capi

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/data/datatype"
)

// newType collects a constructor's arguments, and then holds the type that they make.
type newType struct {
	recipe
	made        dataType
	integerRoom [12]int32 // with these, a small recipe needs no other allocation
	typeRoom    [3]*dataType
}

// spareTypes has those whose type was found in recentTypes.
var spareTypes = sync.Pool{New: func() any {
	n := new(newType)
	n.integers, n.types = n.integerRoom[:0], n.typeRoom[:0]
	return n
}}

// Programs often make and free the same small types in each step. recentTypes holds those that consist of
// predefined types, with their handles, by the hash of the recipe. Making one again after it has been
// freed builds nothing. A hash has two slots, since a transfer often has one type at each end.
var recentTypes [1 << recentTypeBits][2]recentType

type recentType struct {
	busy atomic.Bool // guards t; whoever finds it set goes without the slot
	t    *dataType
	hash atomic.Uint64 // of its recipe, which saves reading that of another
}

const (
	recentTypeBits = 8
	smallRecipe    = 64 // numbers
)

// newType starts a type of old, which is nil for a struct.
func (c *call) newType(combiner int32, old *dataType) *newType {
	n := spareTypes.Get().(*newType)
	n.combiner, n.large = combiner, c.signature().large
	if old != nil {
		n.types = append(n.types, old)
	}
	return n
}

// publish gives the program the type that n describes. The caller must not use n again.
func (n *newType) publish(out *handle) (err error) {
	hash := n.recentHash()
	if n.reuse(hash, out) {
		n.integers, n.addresses, n.largeCounts = n.integers[:0], n.addresses[:0], n.largeCounts[:0]
		n.types, n.axes = n.types[:0], n.axes[:0]
		spareTypes.Put(n)
		return nil
	}
	t := &n.made
	t.recipe = &n.recipe
	t.Type, err = n.build(func(i int) *datatype.Type { return n.types[i].Type }, true)
	if err == nil {
		err = t.publish(out)
	}
	if slots := recentSlots(hash); err == nil && hash != 0 && !slots[0].replace(t, hash, false) {
		slots[1].replace(t, hash, true)
	}
	return err
}

// replace puts t in the slot, and reports whether it has. A type that is in use stays unless inUseToo is set.
func (s *recentType) replace(t *dataType, hash uint64, inUseToo bool) bool {
	if !s.busy.CompareAndSwap(false, true) {
		return false
	}
	defer s.busy.Store(false)
	if s.t != nil && s.t.holds.inUse() && !inUseToo {
		return false
	}
	if s.t != nil {
		s.t.drop(cacheHold)
	}
	t.holds.Add(cacheHold)
	s.t = t
	s.hash.Store(hash)
	return true
}

func recentSlots(hash uint64) *[2]recentType { return &recentTypes[hash>>(64-recentTypeBits)] }

// reuse gives the program a freed type of this recipe as a new one, if recentTypes has one.
func (r *recipe) reuse(hash uint64, out *handle) bool {
	slots := recentSlots(hash)
	for i := range slots {
		s := &slots[i]
		if hash == 0 || s.hash.Load() != hash || !s.busy.CompareAndSwap(false, true) {
			continue
		}
		t := s.t
		found := !t.holds.inUse() && t.name == "" && t.recipe.equal(r)
		if found {
			t.blockSize, t.shallow = 0, false
			t.committed.Store(false)
			t.freed.Store(false)
			t.holds.Add(1)
		}
		s.busy.Store(false)
		if found {
			*out = t.handle
			return true
		}
	}
	return false
}

// recentHash returns 0 for a recipe that stays out of recentTypes: if it could keep much memory alive there, or if
// a tool is to see each type made.
func (r *recipe) recentHash() uint64 {
	if len(r.integers)+len(r.addresses)+len(r.largeCounts) > smallRecipe || !cachesHandles() {
		return 0
	}
	hash := mix(mix(mix(uint64(r.combiner), r.integers), r.addresses), r.largeCounts)
	for _, t := range r.types {
		if t == nil || !t.predefined {
			return 0
		}
		hash = mix(hash, []int{int(t.handle)})
	}
	return hash | 1
}

func mix[T int | int32 | int64](hash uint64, values []T) uint64 {
	for _, value := range values {
		hash = (hash + uint64(value)) * 0x9e3779b97f4a7c15 // Fibonacci hashing
	}
	return hash
}

// equal need not compare the axes, which follow from the rest.
func (r *recipe) equal(other *recipe) bool {
	return r.combiner == other.combiner && r.large == other.large && slices.Equal(r.integers, other.integers) &&
		slices.Equal(r.addresses, other.addresses) && slices.Equal(r.largeCounts, other.largeCounts) && slices.Equal(r.types, other.types)
}
