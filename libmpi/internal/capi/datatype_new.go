package capi

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/data/datatype"
)

// newType collects a constructor's arguments. Once it has a layout it never changes, and types share it.
type newType struct {
	recipe
	layout      *datatype.Type
	integerRoom [12]int32 // with these, a small recipe is a single allocation
	typeRoom    [3]*dataType
}

// Programs often make and free the same small types in each step. recentTypes remembers those that
// consist of predefined types, by the hash of the recipe, so that making one again builds nothing.
// Its newType is then left over, and goes to spareTypes.
var (
	recentTypes [1 << recentTypeBits]atomic.Pointer[newType]
	spareTypes  = sync.Pool{New: func() any {
		n := new(newType)
		n.integers, n.types = n.integerRoom[:0], n.typeRoom[:0]
		return n
	}}
)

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
func (n *newType) publish(out *handle) error {
	built, err := n.withLayout()
	if err != nil {
		return err
	}
	return (&dataType{Type: built.layout, recipe: &built.recipe}).publish(out)
}

// withLayout builds n's layout and returns n, unless a recent type has the same recipe.
func (n *newType) withLayout() (_ *newType, err error) {
	slot := n.recentSlot()
	if slot != nil {
		if recent := slot.Load(); recent != nil && recent.equal(&n.recipe) {
			n.integers, n.addresses, n.largeCounts = n.integers[:0], n.addresses[:0], n.largeCounts[:0]
			n.types, n.axes = n.types[:0], n.axes[:0]
			spareTypes.Put(n)
			return recent, nil
		}
	}
	n.layout, err = n.build(func(i int) *datatype.Type { return n.types[i].Type }, true)
	if slot != nil && err == nil {
		slot.Store(n)
	}
	return n, err
}

// recentSlot returns r's place in recentTypes, or nil if r could keep much memory alive there.
func (r *recipe) recentSlot() *atomic.Pointer[newType] {
	if len(r.integers)+len(r.addresses)+len(r.largeCounts) > smallRecipe {
		return nil
	}
	hash := mix(mix(mix(uint64(r.combiner), r.integers), r.addresses), r.largeCounts)
	for _, t := range r.types {
		if !t.predefined {
			return nil
		}
		hash = mix(hash, []int{int(t.handle)})
	}
	return &recentTypes[hash>>(64-recentTypeBits)]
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
