package codec

import "reflect"

// A description is a reflect.Kind, or one of the kinds below, and then for
//
//	a pointer or a slice   the description of its element
//	an array               its length, and that of its element
//	a map                  those of its key and its element
//	a struct               the number of fields that travel, and each one's name and description
const (
	fieldByField  reflect.Kind = 64 + iota // a struct that is not flat
	gobEncoded                             // a type that has GobEncode
	binaryEncoded                          // one that has MarshalBinary
)

// basics has a type for each description that is only a kind.
var basics = func() map[reflect.Kind]reflect.Type {
	types := map[reflect.Kind]reflect.Type{gobEncoded: reflect.TypeFor[gobBytes](), binaryEncoded: reflect.TypeFor[binaryBytes]()}
	for _, v := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
		float32(0), float64(0), complex64(0), complex128(0),
	} {
		types[reflect.TypeOf(v).Kind()] = reflect.TypeOf(v)
	}
	return types
}()

// gobBytes and binaryBytes stand for a sender's type that encodes itself, and hold what it wrote.
type (
	gobBytes    struct{ data []byte }
	binaryBytes struct{ data []byte }
)

func (b gobBytes) GobEncode() ([]byte, error)        { return b.data, nil }
func (b binaryBytes) MarshalBinary() ([]byte, error) { return b.data, nil }

func (b *gobBytes) GobDecode(data []byte) error {
	b.data = data
	return nil
}

func (b *binaryBytes) UnmarshalBinary(data []byte) error {
	b.data = data
	return nil
}

// These bound what a message that only looks like a value can make a receiver build.
const (
	maxDepth      = 100
	maxArrayBytes = 1 << 26
)

// typeFrom returns a type that has a description.
func typeFrom(description []byte) (t reflect.Type, err error) {
	defer func() {
		if recover() != nil { // package reflect has refused a field's name or a map's key, or the description is cut short
			t, err = nil, errMalformed
		}
	}()
	r := reader{data: description}
	t = r.nextType(0)
	if r.err != nil || len(r.data) > 0 {
		return nil, errMalformed
	}
	return t, nil
}

// nextType panics if the description is malformed.
func (r *reader) nextType(depth int) reflect.Type {
	switch kind := reflect.Kind(r.take(1)[0]); {
	case depth > maxDepth:
	case basics[kind] != nil:
		return basics[kind]
	case kind == reflect.Pointer:
		return reflect.PointerTo(r.nextType(depth + 1))
	case kind == reflect.Slice:
		return reflect.SliceOf(r.nextType(depth + 1))
	case kind == reflect.Map:
		return reflect.MapOf(r.nextType(depth+1), r.nextType(depth+1))
	case kind == reflect.Array:
		if n, element := r.length(), r.nextType(depth+1); n <= maxArrayBytes/max(int(element.Size()), 1) {
			return reflect.ArrayOf(n, element)
		}
	case kind == reflect.Struct, kind == fieldByField:
		var fields []reflect.StructField
		for range r.length() {
			fields = append(fields, reflect.StructField{Name: string(r.take(r.length())), Type: r.nextType(depth + 1)})
		}
		if kind == fieldByField { // a field that does not travel keeps it from being flat
			fields = append(fields, reflect.StructField{Name: "_", PkgPath: "codec", Type: basics[reflect.Bool]})
		}
		return reflect.StructOf(fields)
	}
	panic(errMalformed)
}
