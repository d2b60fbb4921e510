package exactgob

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/gob"
	"errors"
	"math"
	"reflect"
)

// finder walks a value as gob will.
type finder struct {
	depth int
	path  map[visit]bool // the references that lead here from below cycleDepth
	err   error
}

// visit identifies what a pointer, a slice or a map refers to.
type visit struct {
	typ     reflect.Type
	address uintptr
	length  int
}

// cycleDepth is where the search for cycles starts, so that ordinary values pay nothing for it.
const cycleDepth = 100

var errCycle = errors.New("it refers to itself")

// find returns the patch for v, or nil if it needs none. Gob omits a zero only if it is a field.
func (f *finder) find(v reflect.Value, field bool) *patch {
	f.depth++
	defer func() { f.depth-- }()
	if k := v.Kind(); f.depth > cycleDepth && (k == reflect.Pointer || k == reflect.Slice || k == reflect.Map) {
		at := visit{typ: v.Type(), address: v.Pointer()}
		if k == reflect.Slice {
			at.length = v.Len()
		}
		if f.path[at] {
			f.err = errCycle
		}
		if f.path == nil {
			f.path = map[visit]bool{}
		}
		f.path[at] = true
		defer delete(f.path, at)
	}
	if f.err != nil {
		return nil
	}
	switch {
	case v.Kind() == reflect.Pointer:
		return f.inPointer(v, field)
	case v.Kind() == reflect.Interface:
		return f.inInterface(v)
	case encodesItself(v.Type()):
		f.err = checkEncoder(v)
	case v.Kind() == reflect.Struct:
		return f.inStruct(v)
	case v.Kind() == reflect.Map && v.IsNil() && !field:
		return &patch{Nil: true}
	case v.Kind() == reflect.Map:
		return f.inMap(v)
	case v.Kind() == reflect.Slice && v.Len() == 0 && !v.IsNil():
		return &patch{Empty: true}
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		return f.inList(v)
	case field && v.CanFloat():
		return signsOfZero(complex(v.Float(), 0))
	case field && v.CanComplex():
		return signsOfZero(v.Complex())
	}
	return nil
}

func encodesItself(t reflect.Type) bool {
	if t.PkgPath() == "" && t.Kind() != reflect.Struct { // it has no methods
		return false
	}
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[gob.GobEncoder]()) || t.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())
}

func basic(t reflect.Type) bool { return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String }

func signsOfZero(z complex128) *patch {
	if z != 0 || !math.Signbit(real(z)) && !math.Signbit(imag(z)) {
		return nil
	}
	return &patch{NegativeReal: math.Signbit(real(z)), NegativeImaginary: math.Signbit(imag(z))}
}

func (f *finder) inPointer(v reflect.Value, field bool) *patch {
	if v.IsNil() {
		return nil
	}
	p := f.find(v.Elem(), field)
	if p == nil && field && v.Elem().IsZero() {
		p = &patch{}
	}
	if p != nil {
		p.Pointers++
	}
	return p
}

func (f *finder) inInterface(v reflect.Value) *patch {
	if v.IsNil() {
		return nil
	}
	v = v.Elem()
	p := f.find(v, false)
	if f.err != nil || p == nil && v.Kind() != reflect.Pointer && v.Type().PkgPath() == "" {
		return nil
	}
	p = cmp.Or(p, &patch{})
	for p.Pointers = 0; v.Kind() == reflect.Pointer; v = v.Elem() {
		p.Pointers++
	}
	return &patch{Dynamic: p}
}

func (f *finder) inStruct(v reflect.Value) *patch {
	fields := map[string]*patch{}
	for i := range v.NumField() {
		if !v.Field(i).CanInterface() { // it is not exported
			continue
		}
		if p := f.find(v.Field(i), true); p != nil {
			fields[v.Type().Field(i).Name] = p
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return &patch{Fields: fields}
}

func (f *finder) inList(v reflect.Value) *patch {
	if basic(v.Type().Elem()) {
		return nil
	}
	elements := map[int]*patch{}
	for i := range v.Len() {
		if p := f.find(v.Index(i), false); p != nil {
			elements[i] = p
		}
	}
	if len(elements) == 0 {
		return nil
	}
	return &patch{Elements: elements}
}

func (f *finder) inMap(v reflect.Value) *patch {
	if !basic(v.Type().Key()) {
		for key := range v.Seq() {
			f.find(key, false) // only for its error, since a key takes no patch
		}
	}
	if basic(v.Type().Elem()) {
		return nil
	}
	elements, keys := map[int]*patch{}, reflect.Zero(reflect.SliceOf(v.Type().Key()))
	for key, element := range v.Seq2() {
		if p := f.find(element, false); p != nil {
			elements[keys.Len()] = p
			keys = reflect.Append(keys, key)
		}
	}
	if len(elements) == 0 {
		return nil
	}
	var out bytes.Buffer
	f.err = cmp.Or(f.err, gob.NewEncoder(&out).EncodeValue(keys))
	return &patch{Elements: elements, Keys: out.Bytes()}
}
