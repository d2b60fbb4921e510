package check

import (
	"fmt"
	"strings"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// signature describes the data of a message or of a block to another process.
type signature struct {
	Bytes int64
	Hash  uint64 // of the sequence of basic types; 0 matches any
	Type  string // for the text of a finding
}

func (s signature) clashes(other signature) bool {
	return s.Hash != 0 && other.Hash != 0 && s.Hash != other.Hash
}

// signatureOf describes the first bytes of a stream of t. Plain bytes and packed data match any type.
func signatureOf(t core.Type, bytes int64) signature {
	if t.Layout == nil || t.Layout.Size() == 0 || bytes == 0 || raw(t.Layout.Element()) {
		return signature{Bytes: bytes}
	}
	return signature{bytes, max(digestOf(t.Layout, bytes).sum, 1), describeType(t)}
}

func raw(t *datatype.Type) bool {
	return t != nil && t.Size() == 1 && (t.Kind() == datatype.Byte || t.Kind() == datatype.Opaque)
}

// digest is a polynomial hash of a sequence of basic types, so that it can be joined and repeated
// without a look at each element. Shift is the base to the power of the length.
type digest struct{ sum, shift uint64 }

const base = 0x9e3779b97f4a7c15

var emptyDigest = digest{0, 1}

func (d digest) then(next digest) digest {
	return digest{d.sum*next.shift + next.sum, d.shift * next.shift}
}

func (d digest) times(count int64) digest {
	all := emptyDigest
	for ; count > 0; count, d = count/2, d.then(d) {
		if count%2 == 1 {
			all = all.then(d)
		}
	}
	return all
}

// digestOf hashes the first bytes of a stream of t. A part of a basic element hashes unlike any whole one.
func digestOf(t *datatype.Type, bytes int64) digest {
	switch {
	case bytes == 0:
		return emptyDigest
	case bytes > t.Size():
		return digestOf(t, t.Size()).times(bytes / t.Size()).then(digestOf(t, bytes%t.Size()))
	case t.Parts() == nil:
		code := (uint64(t.Code()) | uint64(bytes)<<32) * base
		return digest{code ^ code>>29, base}
	}
	all := emptyDigest
	for _, part := range t.Parts() {
		taken := min(bytes, part.Count*part.Type.Size())
		all, bytes = all.then(digestOf(part.Type, taken)), bytes-taken
	}
	return all
}

// maxText bounds the description of a type.
const maxText = 100

// describeType gives the type's name and, unless it is basic, what it is made of.
func describeType(t core.Type) string {
	if t.Name != "" && t.Layout.Kind() != datatype.Derived {
		return t.Name
	}
	var out strings.Builder
	if t.Name != "" {
		out.WriteString(t.Name + " ")
	}
	out.WriteString("{")
	spell(&out, t.Layout, 1)
	if out.Len() > maxText {
		return strings.ToValidUTF8(out.String()[:maxText], "") + "...}"
	}
	return out.String() + "}"
}

var kinds = map[datatype.Kind]string{
	datatype.Opaque: "char", datatype.Signed: "int", datatype.Unsigned: "uint", datatype.Float: "float", datatype.Extended: "extended",
	datatype.Complex: "complex", datatype.ExtendedComplex: "extendedcomplex", datatype.Logical: "bool", datatype.BFloat: "bfloat",
}

func spell(out *strings.Builder, t *datatype.Type, count int64) {
	for len(t.Parts()) == 1 {
		t, count = t.Parts()[0].Type, count*t.Parts()[0].Count
	}
	if count != 1 {
		fmt.Fprintf(out, "%d x ", count)
	}
	switch {
	case t.Kind() == datatype.Byte:
		out.WriteString("byte")
	case t.Parts() == nil:
		fmt.Fprint(out, kinds[t.Kind()], 8*t.Size())
	case count != 1:
		out.WriteString("{")
		spell(out, t, 1)
		out.WriteString("}")
	default:
		for i, part := range t.Parts() {
			if out.Len() > maxText {
				return
			}
			if i > 0 {
				out.WriteString(", ")
			}
			spell(out, part.Type, part.Count)
		}
	}
}
