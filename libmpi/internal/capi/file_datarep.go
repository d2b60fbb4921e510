package capi

import (
	"math"
	"runtime"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mpiio"
)

var representations mpiio.Representations

// datarep calls the C functions of a representation that the program has registered.
type datarep struct {
	name          string
	extent, extra uintptr
	large         bool
}

func (c *call) mpiRegisterDatarep(name string, read, write, extent, extra uintptr) error {
	if name == "" || len(name) >= abiMaxDatarepString {
		c.fail(errs.Arg, 0, "has %d characters, which is not from 1 to %d", len(name), abiMaxDatarepString-1)
		return c.err
	}
	r := &datarep{name, extent, extra, c.signature().large}
	return representations.Register(&mpiio.Representation{Name: name, Extent: r.extentOf, Read: r.conversion(read), Write: r.conversion(write)})
}

func (r *datarep) conversion(function uintptr) func(*mpiio.Call, int64, []byte) error {
	if function == 0 {
		return nil
	}
	return func(c *mpiio.Call, elements int64, stored []byte) error {
		if !r.large && elements > math.MaxInt32 {
			return errs.New(errs.Conversion, "%d elements are too many for an int; register %s with MPI_Register_datarep_c", elements, r.name)
		}
		var pinner runtime.Pinner
		defer pinner.Unpin()
		args := [6]uintptr{c.Address, uintptr(c.Type.(*dataType).handle), uintptr(elements), pin(&pinner, &stored[0]), 0, r.extra}
		if code := host.Invoke(function, args); code != 0 {
			return errs.New(errs.Conversion, "the conversion function of %s returned %d", r.name, code)
		}
		return nil
	}
}

func (r *datarep) extentOf(t mpiio.Type) (int64, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	size := new(int)
	switch code := host.Invoke(r.extent, [6]uintptr{uintptr(t.(*dataType).handle), pin(&pinner, size), r.extra}); {
	case code == 0 && *size == abiUndefined:
		return 0, errs.New(errs.ValueTooLarge, "the extent function of %s gave MPI_UNDEFINED", r.name)
	case code != 0 || *size <= 0:
		return 0, errs.New(errs.Conversion, "the extent function of %s returned %d, and the extent %d", r.name, code, *size)
	}
	return int64(*size), nil
}
