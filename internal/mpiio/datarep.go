package mpiio

import (
	"math"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Type is a datatype that knows how the program made it.
type Type interface {
	// Layout returns the type as it lies in memory.
	Layout() *datatype.Type
	// Recipe returns the types that it was made from, and the constructor to apply to other
	// layouts of those. The constructor of a predefined type is nil.
	Recipe() ([]Type, Constructor)
}

// Constructor makes a derived type from the layouts of its parts.
type Constructor = func(parts []*datatype.Type) (*datatype.Type, error)

// Representation is how a file stores data.
type Representation struct {
	Name string
	// Only a representation that the program registered has functions. Extent returns the bytes
	// that a predefined type takes in the file. Read and Write convert so many basic elements of a
	// call's data from or to the stored bytes, and either may be nil.
	Extent      func(Type) (int64, error)
	Read, Write func(c *Call, elements int64, stored []byte) error

	external bool // it is external32
}

var builtIn = map[string]*Representation{
	"native": {Name: "native"}, "internal": {Name: "internal"}, "external32": {Name: "external32", external: true},
}

// Representations holds those that a program has registered, by name. Any thread may use it.
type Representations struct{ registered sync.Map }

// Register adds r, unless its name is taken.
func (s *Representations) Register(r *Representation) error {
	if builtIn[r.Name] == nil {
		if _, taken := s.registered.LoadOrStore(r.Name, r); !taken {
			return nil
		}
	}
	return errs.New(errs.DupDatarep, "datarep is %q, which is already defined", r.Name)
}

func (s *Representations) named(name string) (*Representation, error) {
	if r := builtIn[name]; r != nil {
		return r, nil
	}
	if r, ok := s.registered.Load(name); ok {
		return r.(*Representation), nil
	}
	return nil, errs.New(errs.UnsupportedDatarep, "datarep is %q, which is not native, internal, external32 or a registered name", name)
}

func (r *Representation) asInMemory() bool { return !r.external && r.Extent == nil }

// Layout returns t as it lies in a file: its constructors run again, on basic types of the file's
// sizes. So a displacement in extents scales, one in bytes does not, and nothing is padded.
func (r *Representation) Layout(t Type) (*datatype.Type, error) {
	if r.asInMemory() {
		return t.Layout(), nil
	}
	return r.rebuild(t, map[Type]*datatype.Type{})
}

func (r *Representation) rebuild(t Type, known map[Type]*datatype.Type) (*datatype.Type, error) {
	parts, construct := t.Recipe()
	if construct == nil {
		return r.predefinedLayout(t)
	}
	layouts := make([]*datatype.Type, len(parts))
	for i, part := range parts {
		if known[part] == nil {
			layout, err := r.rebuild(part, known)
			if err != nil {
				return nil, err
			}
			known[part] = layout
		}
		layouts[i] = known[part]
	}
	return construct(layouts)
}

func (r *Representation) predefinedLayout(predefined Type) (_ *datatype.Type, err error) {
	t := predefined.Layout()
	if t.Size() == 0 {
		return t, nil
	}
	size := t.ExternalSize()
	if !r.external {
		size, err = r.Extent(predefined)
	}
	if t.Kind() != datatype.Pair {
		return datatype.Basic(datatype.Opaque, size, 1), err
	}
	// A pair is two elements. How its bytes divide matters only to a read that ends inside one.
	first := size * t.Parts()[0].Type.ExternalSize() / t.ExternalSize()
	return datatype.PairOf(datatype.Basic(datatype.Opaque, first, 1), datatype.Basic(datatype.Opaque, size-first, 1)), err
}

// maxConverted bounds the copy of a call's data: no address space is larger.
const maxConverted = min(1<<47, math.MaxInt)

// convert replaces the data of an access with a copy in the file's representation. The access's Finish
// frees that copy, and for a read first converts it back.
func (f *File) convert(r *Representation, a *Access, c Call) error {
	layout, err := r.Layout(c.Type)
	if err != nil {
		return err
	}
	size, fits := datatype.Multiply(c.Count, layout.Size())
	if !fits || size > maxConverted {
		return errs.New(errs.Count, "%d elements of %d bytes in %s are more than memory can hold", c.Count, layout.Size(), r.Name)
	}
	t, write, function := c.Type.Layout(), a.Write, r.Read
	if write {
		function = r.Write
	}
	if !r.external && function == nil {
		if size != c.Data.Size() {
			return errs.New(errs.Conversion, "%s changes the size of the data, but has no function to convert it", r.Name)
		}
		return nil
	}
	f.mu.Lock()
	stored, err := f.converted.TryGet(int(size))
	f.mu.Unlock()
	if err != nil {
		return err
	}
	a.Data = datatype.Bytes(stored)
	a.Finish = func(moved int64) (int64, error) {
		defer func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.converted.Put(stored)
		}()
		elements := wholeElements(layout, moved)
		bytes, _ := t.BytesOf(elements)
		switch {
		case write || bytes == 0:
		case !r.external:
			return bytes, function(&c, elements, stored)
		default: // after a short read, the rest of the buffer stays as it is
			t.UnpackExternal(c.Data.Slice(0, bytes), stored, (bytes-1)/t.Size()+1)
		}
		return bytes, nil
	}
	if write && r.external {
		t.PackExternal(stored, c.Data, c.Count)
	} else if write {
		return function(&c, wholeElements(layout, size), stored)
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
