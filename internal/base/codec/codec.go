// Package codec turns a Go value into a message and back, by the rules of package exactgob and
// usually much faster. It imports only that package.
//
// Gob is slow for one value because it sends and compiles the description of a type each time. Here a type
// is compiled once (compile.go), and a message is a short description of it followed by the value:
//
//	length of the description | description | value
//
// A receiver whose own type has the same description just reads the value. Any other builds the sender's type
// from the description (describe.go), and has gob convert the value. A type that holds an interface or refers to
// itself has an empty description, and its value is exactgob's. Numbers are in the host's byte order, as in any message.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/covey-mpi/covey/internal/base/exactgob"
)

var errMalformed = errors.New("it is no encoded value")

// known is what the package keeps for a type.
type known struct {
	coder      *coder // nil if the type is left to gob
	workspaces sync.Pool
}

// types maps each reflect.Type to its *known.
var types sync.Map

func lookUp(t reflect.Type) *known {
	k, ok := types.Load(t)
	if !ok {
		k, _ = types.LoadOrStore(t, &known{coder: compile(t, map[reflect.Type]bool{})})
	}
	return k.(*known)
}

// Flat reports whether a T arrives the same if it travels as its bytes.
func Flat[T any]() bool {
	c := lookUp(reflect.TypeFor[T]()).coder
	return c != nil && c.flat
}

// Append appends the message of a value to data.
func Append[T any](data []byte, value T) ([]byte, error) {
	k := lookUp(reflect.TypeFor[T]())
	c := k.coder
	if c == nil {
		encoded, err := exactgob.Encode(value)
		return append(append(data, 0), encoded...), err
	}
	w := borrow[T](k)
	defer w.release(k)
	w.writer.data, w.value = slices.Grow(data, len(c.description)+128), value
	w.writer.length(len(c.description))
	w.writer.data = append(w.writer.data, c.description...)
	c.write(&w.writer, reflect.ValueOf(&w.value).Elem())
	return w.writer.data, w.writer.err
}

// workspace is what a call of Append or Decode must have on the heap.
type workspace[T any] struct {
	writer writer
	reader reader
	value  T
}

// borrow returns a zero workspace. K is that of T.
func borrow[T any](k *known) *workspace[T] {
	if w, ok := k.workspaces.Get().(*workspace[T]); ok {
		return w
	}
	return new(workspace[T])
}

func (w *workspace[T]) release(k *known) {
	*w = workspace[T]{}
	k.workspaces.Put(w)
}

// Decode is the inverse of Append. The value shares no memory with the message.
func Decode[T any](data []byte) (value T, err error) {
	r := reader{data: data}
	description, k := r.take(r.length()), lookUp(reflect.TypeFor[T]())
	c := k.coder
	switch {
	case r.err != nil:
		return value, r.err
	case len(description) == 0:
		return exactgob.Decode[T](r.data)
	case c == nil || !bytes.Equal(description, c.description):
		return convert[T](description, &reader{data: r.data})
	}
	w := borrow[T](k)
	defer w.release(k)
	w.reader = r
	w.reader.whole(c, reflect.ValueOf(&w.value).Elem())
	return w.value, w.reader.err
}

// convert reads a value of another type than T.
func convert[T any](description []byte, r *reader) (value T, err error) {
	t, err := typeFrom(description)
	if err != nil {
		return value, err
	}
	sent, c := reflect.New(t).Elem(), lookUp(t).coder
	if c == nil {
		return value, errMalformed
	}
	r.whole(c, sent)
	if r.err != nil {
		return value, r.err
	}
	data, err := exactgob.EncodeValue(sent)
	if err != nil {
		return value, err
	}
	return exactgob.Decode[T](data)
}

// writer builds a message, and keeps its first error.
type writer struct {
	data []byte
	err  error
}

func (w *writer) length(n int) { w.data = binary.AppendUvarint(w.data, uint64(n)) }

// reader takes a message apart. After an error it gives only zeros and empty slices.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.data, r.err = nil, err
	}
}

func (r *reader) length() int {
	n, size := binary.Uvarint(r.data)
	if size <= 0 || int(n) < 0 || uint64(int(n)) != n {
		r.fail(errMalformed)
		return 0
	}
	r.data = r.data[size:]
	return int(n)
}

func (r *reader) take(n int) (taken []byte) {
	if n > len(r.data) {
		r.fail(errMalformed)
		return nil
	}
	taken, r.data = r.data[:n], r.data[n:]
	return taken
}

// count reads how many elements a slice or a map has, each of which takes at least some bytes. It is -1 for nil.
func (r *reader) count(least int) int {
	n := r.length() - 1
	if least > 0 && n > len(r.data)/least {
		r.fail(errMalformed)
		return -1
	}
	return n
}

// whole reads the rest of the message into v.
func (r *reader) whole(c *coder, v reflect.Value) {
	c.read(r, v)
	if len(r.data) > 0 {
		r.fail(errMalformed)
	}
}
