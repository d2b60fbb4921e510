// Package exactgob is encoding/gob for one value, without the changes that gob makes in silence.
// It imports only the standard library.
//
// Gob omits what is zero or empty, and flattens pointers. So a pointer to zero arrives as nil, an
// empty slice as nil, a nil map in a slice as empty, -0 as +0, and a pointer in an interface as
// whichever form was registered. The sender finds those places (find.go) and appends a patch, which
// the receiver applies (apply.go). Gob's rules on which fields travel and which types match still hold.
package exactgob

import (
	"bytes"
	"encoding/gob"
	"reflect"
)

// wrapper lets gob carry a value that it accepts only as a field, such as a nil pointer or an interface.
type wrapper[T any] struct{ Value T }

// patch restores one value and those inside it.
type patch struct {
	Pointers int  // how many pointers that are not nil lead to the value
	Empty    bool // it is an empty slice, and not nil
	Nil      bool // it is a nil map
	// These say that it is a number which equals zero, and which of its parts are -0.
	NegativeReal, NegativeImaginary bool

	Dynamic  *patch            // of the value in an interface
	Fields   map[string]*patch // of a struct
	Elements map[int]*patch    // of a slice or an array; of a map, by the index in Keys
	Keys     []byte            // an encoded slice of some of a map's keys
}

// Encode returns the bytes of a value. One that refers to itself is an error.
func Encode[T any](value T) ([]byte, error) {
	return encode(reflect.ValueOf(&wrapper[T]{value}))
}

// EncodeValue is Encode for a value whose type is known only at run time.
func EncodeValue(value reflect.Value) ([]byte, error) {
	sent := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Value", Type: value.Type()}}))
	sent.Elem().Field(0).Set(value)
	return encode(sent)
}

// encode takes a pointer to a wrapper.
func encode(sent reflect.Value) ([]byte, error) {
	var f finder
	p := f.find(sent.Elem().Field(0), true)
	if f.err != nil {
		return nil, f.err
	}
	var out bytes.Buffer
	encoder := gob.NewEncoder(&out)
	err := encoder.EncodeValue(sent)
	if err == nil && p != nil {
		err = encoder.Encode(p)
	}
	return out.Bytes(), err
}

// Decode is the inverse of Encode.
func Decode[T any](data []byte) (T, error) {
	var got wrapper[T]
	in := bytes.NewReader(data)
	decoder := gob.NewDecoder(in)
	if err := decoder.Decode(&got); err != nil || in.Len() == 0 {
		return got.Value, err
	}
	var p patch
	if err := decoder.Decode(&p); err != nil {
		return got.Value, err
	}
	err := p.apply(reflect.ValueOf(&got.Value).Elem())
	return got.Value, err
}
