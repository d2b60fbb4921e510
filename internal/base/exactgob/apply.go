package exactgob

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math"
	"reflect"
)

// apply patches v, which can be set. Its type may differ from the sender's as far as gob allows,
// so the patch of a field that v lacks is ignored.
func (p *patch) apply(v reflect.Value) error {
	for level := 0; v.Kind() == reflect.Pointer; level++ {
		if v.IsNil() && level >= p.Pointers {
			return nil
		}
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	switch kind := v.Kind(); {
	case kind == reflect.Interface && p.Dynamic != nil && !v.IsNil():
		return p.Dynamic.applyInInterface(v)
	case kind == reflect.Struct:
		return p.applyToFields(v)
	case kind == reflect.Map && p.Nil:
		v.SetZero()
	case kind == reflect.Map && p.Keys != nil:
		return p.applyToMap(v)
	case kind == reflect.Slice && p.Empty:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case kind == reflect.Slice || kind == reflect.Array:
		return p.applyToElements(v)
	case v.CanFloat() && p.NegativeReal:
		v.SetFloat(zero(true))
	case v.CanComplex() && (p.NegativeReal || p.NegativeImaginary):
		v.SetComplex(complex(zero(p.NegativeReal), zero(p.NegativeImaginary)))
	}
	return nil
}

func zero(negative bool) float64 {
	if negative {
		return math.Copysign(0, -1)
	}
	return 0
}

// settable returns a copy of v in a new variable.
func settable(v reflect.Value) reflect.Value {
	variable := reflect.New(v.Type()).Elem()
	variable.Set(v)
	return variable
}

func (p *patch) applyInInterface(v reflect.Value) error {
	value := settable(v.Elem())
	for value.Kind() == reflect.Pointer && !value.IsNil() {
		value = value.Elem()
	}
	err := p.apply(value)
	for range p.Pointers {
		value = settable(value).Addr()
	}
	if !value.Type().AssignableTo(v.Type()) {
		return fmt.Errorf("a %v is no %v", value.Type(), v.Type())
	}
	v.Set(value)
	return err
}

func (p *patch) applyToFields(v reflect.Value) error {
	for name, inner := range p.Fields {
		described, found := v.Type().FieldByName(name)
		if !found {
			continue
		}
		field, err := v.FieldByIndexErr(described.Index)
		if err != nil || !field.CanSet() {
			continue
		}
		if err := inner.apply(field); err != nil {
			return err
		}
	}
	return nil
}

func (p *patch) applyToElements(v reflect.Value) error {
	for i, inner := range p.Elements {
		if i < 0 || i >= v.Len() {
			return fmt.Errorf("a %v has no element %d", v.Type(), i)
		}
		if err := inner.apply(v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (p *patch) applyToMap(v reflect.Value) error {
	keys := reflect.New(reflect.SliceOf(v.Type().Key()))
	if err := gob.NewDecoder(bytes.NewReader(p.Keys)).DecodeValue(keys); err != nil {
		return err
	}
	for i, key := range keys.Elem().Seq2() {
		inner, element := p.Elements[int(i.Int())], v.MapIndex(key)
		if inner == nil || !element.IsValid() {
			return fmt.Errorf("the elements of a %v cannot be restored, because its keys hold pointers or NaNs", v.Type())
		}
		element = settable(element)
		if err := inner.apply(element); err != nil {
			return err
		}
		v.SetMapIndex(key, element)
	}
	return nil
}
