package exactgob

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"
)

// A struct that embeds a time.Time gets that type's GobEncode, and gob would then send the time alone.

// EmbedsEncoder reports whether t may have got its way of encoding from a field.
func EmbedsEncoder(t reflect.Type) bool { return embeddedEncoder(t) >= 0 }

// embeddedEncoder returns the index of that field, or -1.
func embeddedEncoder(t reflect.Type) int {
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		f := t.Field(i)
		if f.Anonymous && (encodesItself(f.Type) || f.Type.Kind() == reflect.Pointer && encodesItself(f.Type.Elem())) {
			return i
		}
	}
	return -1
}

// checkEncoder fails if a value that encodes itself gives the same bytes without the fields beside an embedded encoder.
func checkEncoder(v reflect.Value) error {
	t := v.Type()
	embedded := embeddedEncoder(t)
	if embedded < 0 {
		return nil
	}
	whole, bare := reflect.New(t), reflect.New(t)
	whole.Elem().Set(v)
	bare.Elem().Set(v)
	cleared := ""
	for i := range t.NumField() {
		if f := bare.Elem().Field(i); i != embedded && f.CanSet() && !f.IsZero() {
			f.SetZero()
			cleared = t.Field(i).Name
		}
	}
	if inner := reflect.Indirect(v.Field(embedded)); cleared == "" && inner.IsValid() && inner.CanInterface() {
		return checkEncoder(inner)
	}
	if cleared == "" || !bytes.Equal(encodingOf(whole), encodingOf(bare)) {
		return nil
	}
	return fmt.Errorf("the embedded %v encodes the whole %v, so its field %s would be lost; give the embedded field a name", t.Field(embedded).Type, t, cleared)
}

func encodingOf(v reflect.Value) []byte {
	var out bytes.Buffer
	_ = gob.NewEncoder(&out).EncodeValue(v) // the real encoding reports an error
	return out.Bytes()
}
