package capi

import "github.com/covey-mpi/covey/internal/base/errs"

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
		*combiner = r.combiner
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
			c.err = part.clone(part.recipe, true).publish(&handles[i])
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
