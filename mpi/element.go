package mpi

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// plain remembers the element types that hold no pointers, by their TypeID, so
// that a call checks its type with one load. Two types that collide evict each other, which costs only time.
var plain [1024]atomic.Uintptr

// checkElement reports why T cannot travel as its bytes.
func checkElement[T any]() error {
	if knownPlain((*T)(nil)) {
		return nil
	}
	return inspect((*T)(nil))
}

// knownPlain takes a nil pointer to an element. Unlike checkElement it is inlined, which
// matters in the shortest calls.
func knownPlain(pointer any) bool {
	id := goruntime.TypeID(pointer)
	return plain[id>>5%uintptr(len(plain))].Load() == id
}

func inspect(pointer any) error {
	t, id := reflect.TypeOf(pointer).Elem(), goruntime.TypeID(pointer)
	if part := pointerIn(t); part != nil {
		return errs.New(errs.Type, "elements of type %v cannot be sent: a %v refers to memory of its own process", t, part)
	}
	plain[id>>5%uintptr(len(plain))].Store(id)
	return nil
}

// pointerIn returns the first part of t that holds a pointer, or nil.
func pointerIn(t reflect.Type) reflect.Type {
	switch t.Kind() {
	case reflect.Array:
		return pointerIn(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if part := pointerIn(field.Type); part != nil {
				return part
			}
		}
		return nil
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map, reflect.Pointer, reflect.Slice, reflect.String, reflect.UnsafePointer:
		return t
	default:
		return nil
	}
}

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}
