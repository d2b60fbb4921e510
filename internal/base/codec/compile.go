package codec

import (
	"cmp"
	"encoding"
	"encoding/binary"
	"encoding/gob"
	"reflect"
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/exactgob"
)

// coder writes and reads the values of one type. Its functions take addressable values, and read takes a zero one.
type coder struct {
	description []byte
	flat        bool // a value is written as its memory
	least       int  // the bytes of the shortest value
	write       func(w *writer, v reflect.Value)
	read        func(r *reader, v reflect.Value)
}

// compile returns nil for a type that is left to gob. Open holds the types that t is a part of.
func compile(t reflect.Type, open map[reflect.Type]bool) *coder {
	if open[t] || exactgob.EmbedsEncoder(t) {
		return nil
	}
	open[t] = true
	defer delete(open, t)
	switch p := reflect.PointerTo(t); {
	case p.Implements(reflect.TypeFor[gob.GobEncoder]()):
		return marshaled(p, gobEncoded, gob.GobEncoder.GobEncode, gob.GobDecoder.GobDecode)
	case p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()):
		return marshaled(p, binaryEncoded, encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary)
	}
	switch kind := t.Kind(); kind {
	case reflect.String:
		return text
	case reflect.Struct:
		return structure(t, open)
	case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
		element := compile(t.Elem(), open)
		// The length of a message could not bound the memory for elements that take none of it.
		if element == nil || element.least == 0 && t.Elem().Size() > 0 {
			return nil
		}
		switch kind {
		case reflect.Array:
			return array(t, element)
		case reflect.Slice:
			return slice(t, element)
		case reflect.Pointer:
			return pointer(t, element)
		default:
			return table(t, compile(t.Key(), open), element)
		}
	default:
		if basics[kind] == nil {
			return nil
		}
		return flat(t, []byte{byte(kind)})
	}
}

func memory(start unsafe.Pointer, size int) []byte { return unsafe.Slice((*byte)(start), size) }

func flat(t reflect.Type, description []byte) *coder {
	size := int(t.Size())
	return &coder{
		description, true, size,
		func(w *writer, v reflect.Value) {
			w.data = append(w.data, memory(unsafe.Pointer(v.UnsafeAddr()), size)...)
		},
		func(r *reader, v reflect.Value) { copy(memory(unsafe.Pointer(v.UnsafeAddr()), size), r.take(size)) },
	}
}

var text = &coder{
	description: []byte{byte(reflect.String)}, least: 1,
	write: func(w *writer, v reflect.Value) {
		w.length(v.Len())
		w.data = append(w.data, v.String()...)
	},
	read: func(r *reader, v reflect.Value) { v.SetString(string(r.take(r.length()))) },
}

// marshaled is for a type that encodes itself. P is the type of a pointer to it.
func marshaled[E, D any](p reflect.Type, kind reflect.Kind, encode func(E) ([]byte, error), decode func(D, []byte) error) *coder {
	if !p.Implements(reflect.TypeFor[D]()) {
		return nil
	}
	return &coder{
		description: []byte{byte(kind)}, least: 1,
		write: func(w *writer, v reflect.Value) {
			data, err := encode(v.Addr().Interface().(E))
			w.length(len(data))
			w.data, w.err = append(w.data, data...), cmp.Or(w.err, err)
		},
		read: func(r *reader, v reflect.Value) {
			if data := r.take(r.length()); r.err == nil {
				if err := decode(v.Addr().Interface().(D), slices.Clone(data)); err != nil {
					r.fail(err)
				}
			}
		},
	}
}

func structure(t reflect.Type, open map[reflect.Type]bool) *coder {
	type field struct {
		*coder
		index int
	}
	var fields []field
	var description []byte
	allFlat, least := true, 0
	for f := range t.Fields() {
		if !f.IsExported() || f.Type.Kind() == reflect.Chan || f.Type.Kind() == reflect.Func { // gob passes over these
			allFlat = false
			continue
		}
		c := compile(f.Type, open)
		if c == nil {
			return nil
		}
		fields, allFlat, least = append(fields, field{c, f.Index[0]}), allFlat && c.flat, least+c.least
		description = slices.Concat(binary.AppendUvarint(description, uint64(len(f.Name))), []byte(f.Name), c.description)
	}
	description = append(binary.AppendUvarint([]byte{byte(reflect.Struct)}, uint64(len(fields))), description...)
	switch {
	case allFlat:
		return flat(t, description)
	case fields == nil:
		return nil // gob refuses it
	}
	description[0] = byte(fieldByField)
	return &coder{
		description, false, least,
		func(w *writer, v reflect.Value) {
			for _, f := range fields {
				f.write(w, v.Field(f.index))
			}
		},
		func(r *reader, v reflect.Value) {
			for _, f := range fields {
				f.read(r, v.Field(f.index))
			}
		},
	}
}

func (c *coder) writeEach(w *writer, list reflect.Value) {
	for i := range list.Len() {
		c.write(w, list.Index(i))
	}
}

func (c *coder) readEach(r *reader, list reflect.Value) {
	for i := range list.Len() {
		c.read(r, list.Index(i))
	}
}

func array(t reflect.Type, element *coder) *coder {
	description := append(binary.AppendUvarint([]byte{byte(reflect.Array)}, uint64(t.Len())), element.description...)
	if element.flat {
		return flat(t, description)
	}
	return &coder{description, false, t.Len() * element.least, element.writeEach, element.readEach}
}

// Slices and maps begin with their length plus 1, and pointers with 1. For nil each has just 0.

func slice(t reflect.Type, element *coder) *coder {
	return &coder{
		description: append([]byte{byte(reflect.Slice)}, element.description...), least: 1,
		write: func(w *writer, v reflect.Value) {
			if v.IsNil() {
				w.length(0)
				return
			}
			w.length(v.Len() + 1)
			if element.flat {
				w.data = append(w.data, memory(v.UnsafePointer(), v.Len()*element.least)...)
			} else {
				element.writeEach(w, v)
			}
		},
		read: func(r *reader, v reflect.Value) {
			switch n := r.count(element.least); {
			case n == 0:
				v.Set(reflect.MakeSlice(t, 0, 0))
			case n > 0:
				v.Grow(n)
				v.SetLen(n)
				if element.flat {
					copy(memory(v.UnsafePointer(), n*element.least), r.take(n*element.least))
				} else if element.least > 0 {
					element.readEach(r, v)
				}
			}
		},
	}
}

func pointer(t reflect.Type, element *coder) *coder {
	return &coder{
		description: append([]byte{byte(reflect.Pointer)}, element.description...), least: 1,
		write: func(w *writer, v reflect.Value) {
			if v.IsNil() {
				w.length(0)
				return
			}
			w.length(1)
			element.write(w, v.Elem())
		},
		read: func(r *reader, v reflect.Value) {
			if r.length() != 0 {
				v.Set(reflect.New(t.Elem()))
				element.read(r, v.Elem())
			}
		},
	}
}

func table(t reflect.Type, key, element *coder) *coder {
	if key == nil || key.least == 0 {
		return nil
	}
	return &coder{
		description: slices.Concat([]byte{byte(reflect.Map)}, key.description, element.description), least: 1,
		write: func(w *writer, v reflect.Value) {
			if v.IsNil() {
				w.length(0)
				return
			}
			w.length(v.Len() + 1)
			k, e := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			for entry := v.MapRange(); entry.Next(); {
				k.SetIterKey(entry)
				e.SetIterValue(entry)
				key.write(w, k)
				element.write(w, e)
			}
		},
		read: func(r *reader, v reflect.Value) {
			n := r.count(key.least + element.least)
			if n < 0 {
				return
			}
			v.Set(reflect.MakeMapWithSize(t, n))
			k, e := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			for range n {
				k.SetZero()
				e.SetZero()
				key.read(r, k)
				element.read(r, e)
				v.SetMapIndex(k, e)
			}
		},
	}
}
