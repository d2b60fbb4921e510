package capi

import (
	"math"
	"runtime"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// representation is how a file stores data. Only one that the program registered has functions,
// and either of its conversions may be null.
type representation struct {
	name                       string
	external                   bool
	read, write, extent, extra uintptr
	large                      bool
}

var (
	native = &representation{name: "native"}

	representations = struct {
		sync.Mutex
		named map[string]*representation
	}{named: map[string]*representation{
		"native": native, "internal": {name: "internal"}, "external32": {name: "external32", external: true},
	}}
)

func representationNamed(name string) (*representation, error) {
	representations.Lock()
	defer representations.Unlock()
	if r := representations.named[name]; r != nil {
		return r, nil
	}
	return nil, errs.New(errs.UnsupportedDatarep, "datarep is %q, which is not native, internal, external32 or a registered name", name)
}

func (c *call) mpiRegisterDatarep(name string, read, write, extent, extra uintptr) error {
	representations.Lock()
	defer representations.Unlock()
	switch {
	case name == "" || len(name) >= abiMaxDatarepString:
		c.fail(errs.Arg, 0, "has %d characters, which is not from 1 to %d", len(name), abiMaxDatarepString-1)
	case representations.named[name] != nil:
		c.fail(errs.DupDatarep, 0, "is %q, which is already defined", name)
	default:
		representations.named[name] = &representation{name, false, read, write, extent, extra, c.signature().large}
	}
	return c.err
}

func (r *representation) asInMemory() bool { return !r.external && r.extent == 0 }

// convert gives an access a copy of its data as the file stores it. The data is count instances
// of t at an address.
func (r *representation) convert(a *mpiio.Access, address uintptr, count int64, t *dataType) error {
	if r.asInMemory() {
		return nil
	}
	layout, err := r.layout(t)
	if err != nil {
		return err
	}
	size, fits := datatype.Multiply(count, layout.Size())
	if !fits || size > maxBytes {
		return errs.New(errs.Count, "%d elements of %d bytes in %s are more than memory can hold", count, layout.Size(), r.name)
	}
	function := r.read
	if a.Write {
		function = r.write
	}
	if !r.external && function == 0 {
		if size != a.Data.Size() {
			return errs.New(errs.Conversion, "%s changes the size of the data, but has no function to convert it", r.name)
		}
		return nil
	}
	buf, stored, write := a.Data, make([]byte, size), a.Write
	a.Data = datatype.Bytes(stored)
	a.Finish = func(moved int64) (int64, error) {
		elements := wholeElements(layout, moved)
		bytes, _ := t.BytesOf(elements)
		switch {
		case write || bytes == 0:
		case !r.external:
			return bytes, r.invoke(function, address, t, elements, stored)
		case bytes == buf.Size():
			t.UnpackExternal(buf, stored, count)
		default: // the rest of the buffer is to stay as it is
			instances := (bytes-1)/t.Size() + 1
			packed := make([]byte, instances*t.Size())
			t.UnpackExternal(datatype.Bytes(packed), stored, instances)
			buf.Unpack(packed[:bytes], 0)
		}
		return bytes, nil
	}
	if write && r.external {
		t.PackExternal(stored, buf, count)
	} else if write {
		return r.invoke(function, address, t, wholeElements(layout, size), stored)
	}
	return nil
}

// wholeElements returns how many basic elements end within the first bytes of a stream.
func wholeElements(t *datatype.Type, bytes int64) int64 {
	for ; ; bytes-- {
		if elements, whole := t.ElementsIn(bytes); whole {
			return elements
		}
	}
}

func (r *representation) invoke(function, address uintptr, t *dataType, elements int64, stored []byte) error {
	if !r.large && elements > math.MaxInt32 {
		return errs.New(errs.Conversion, "%d elements are too many for an int; register %s with MPI_Register_datarep_c", elements, r.name)
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	args := [6]uintptr{address, uintptr(t.handle), uintptr(elements), pin(&pinner, &stored[0]), 0, r.extra}
	if code := host.Invoke(function, args); code != 0 {
		return errs.New(errs.Conversion, "the conversion function of %s returned %d", r.name, code)
	}
	return nil
}

// basicSize returns the bytes that a predefined type takes in the file.
func (r *representation) basicSize(t *dataType) (int64, error) {
	if r.external {
		return t.ExternalSize(), nil
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	size := new(int)
	switch code := host.Invoke(r.extent, [6]uintptr{uintptr(t.handle), pin(&pinner, size), r.extra}); {
	case code == 0 && *size == abiUndefined:
		return 0, errs.New(errs.ValueTooLarge, "the extent function of %s gave MPI_UNDEFINED", r.name)
	case code != 0 || *size <= 0:
		return 0, errs.New(errs.Conversion, "the extent function of %s returned %d, and the extent %d", r.name, code, *size)
	}
	return int64(*size), nil
}
