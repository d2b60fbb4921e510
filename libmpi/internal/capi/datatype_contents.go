package capi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// recipe is the call that made a type, as MPI_Type_get_contents reports it.
type recipe struct {
	combiner    int
	large       bool // a large-count twin made it, and so all counts and spans are in largeCounts
	integers    []int32
	addresses   []int
	largeCounts []int64
	types       []*dataType
	// construct makes the type again from other layouts of types, for a file's representation.
	construct mpiio.Constructor
}

func (c *call) recipe(combiner int, types ...*dataType) *recipe {
	return &recipe{combiner: combiner, large: c.signature().large, types: types}
}

func (r *recipe) ints(values ...int32) *recipe {
	r.integers = append(r.integers, values...)
	return r
}

func (r *recipe) counts(values ...int64) *recipe { return record(r, &r.integers, values) }

func (r *recipe) spans(values ...int64) *recipe { return record(r, &r.addresses, values) }

func record[T int | int32](r *recipe, small *[]T, values []int64) *recipe {
	if r.large {
		r.largeCounts = append(r.largeCounts, values...)
		return r
	}
	for _, value := range values {
		*small = append(*small, T(value))
	}
	return r
}

// publish makes the type with a constructor that the recipe then keeps, and gives it to the program.
func (r *recipe) publish(construct mpiio.Constructor, out *handle) error {
	r.construct = construct
	layout, err := construct(r.layouts())
	if err != nil {
		return err
	}
	return (&dataType{Type: layout, recipe: r}).publish(out)
}

func (r *recipe) layouts() []*datatype.Type {
	layouts := make([]*datatype.Type, len(r.types))
	for i, t := range r.types {
		layouts[i] = t.Type
	}
	return layouts
}

// Layout and Recipe make t an mpiio.Type.
func (t *dataType) Layout() *datatype.Type { return t.Type }

func (t *dataType) Recipe() (parts []mpiio.Type, _ mpiio.Constructor) {
	for _, part := range t.recipe.types {
		parts = append(parts, part)
	}
	return parts, t.recipe.construct
}

// decodable checks that the call has the arguments to describe t.
func (c *call) decodable(t *dataType) bool {
	if t.recipe.large && !c.signature().large {
		c.fail(errs.Type, 0, "comes from a large-count constructor, so use %s_c", c.signature().name)
	}
	return c.err == nil
}

func (c *call) mpiTypeGetEnvelope(t *dataType, integers, addresses, largeCounts, types sized, combiner *int32) error {
	if r := t.recipe; c.decodable(t) {
		integers.set(int64(len(r.integers)))
		addresses.set(int64(len(r.addresses)))
		largeCounts.set(int64(len(r.largeCounts)))
		types.set(int64(len(r.types)))
		*combiner = int32(r.combiner)
	}
	return c.err
}

func (c *call) mpiTypeGetContents(t *dataType, _, _, _, _ int64, integers array[int32], addresses array[int], largeCounts array[int64], types array[handle]) error {
	r := t.recipe
	if c.decodable(t) && r.combiner == abiCombinerNamed {
		c.fail(errs.Type, 0, "is %s, and a named type has no contents", typeNames[t.handle])
	}
	copy(roomFor(c, integers, len(r.integers)), r.integers)
	copy(roomFor(c, addresses, len(r.addresses)), r.addresses)
	copy(roomFor(c, largeCounts, len(r.largeCounts)), r.largeCounts)
	handles := roomFor(c, types, len(r.types))
	for i := 0; i < len(handles) && c.err == nil; i++ {
		if part := r.types[i]; part.predefined {
			handles[i] = part.handle
		} else {
			c.err = part.clone(part.recipe).publish(&handles[i])
		}
	}
	return c.err
}

// roomFor returns the start of an array of MPI_Type_get_contents, whose length is four arguments back.
func roomFor[T any](c *call, a array[T], length int) []T {
	if limit := int(a) - 4; c.number(limit) < int64(length) {
		c.fail(errs.Arg, limit, "is %d, but the datatype needs %d", c.number(limit), length)
	}
	if c.err != nil {
		return nil
	}
	return a.slice(c, length)
}
