package datatype

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// sample is some instances of a random type in random memory.
type sample struct {
	generator
	layout *Type
	one    model
	count  int64
	all    model
	places []int64 // in memory, of each packed byte
	origin int64
	memory []byte
}

func eachSample(t *testing.T, check func(s *sample)) {
	for seed := range uint64(1000) {
		s := &sample{generator: generator{rand.New(rand.NewPCG(seed, 1)), t}}
		s.layout, s.one = s.any(3)
		if s.count = s.between(1, 5); s.layout.Size() < 64 && s.IntN(4) == 0 {
			s.count = s.between(60, 140)
		}
		s.all = s.one.at(steps(0, s.count, s.one.extent()))
		if s.places = s.all.bytes(); len(s.places) > 0 {
			s.origin = -slices.Min(s.places)
			s.memory = s.noise(slices.Max(s.places) + s.origin + 1)
		}
		for i := range s.places {
			s.places[i] += s.origin
		}
		if check(s); t.Failed() {
			t.Fatalf("seed %d, %d of %+v", seed, s.count, s.layout.runs)
		}
	}
}

func (s *sample) noise(size int64) []byte {
	b := make([]byte, size+8)
	for i := 0; i < int(size); i += 8 {
		binary.LittleEndian.PutUint64(b[i:], s.Uint64())
	}
	return b[:size]
}

func (s *sample) in(memory []byte) Buffer {
	return s.layout.At(unsafe.Pointer(unsafe.SliceData(memory)), s.origin, s.count)
}

func (s *sample) packed(memory []byte) []byte {
	stream := make([]byte, len(s.places))
	for i, place := range s.places {
		stream[i] = memory[place]
	}
	return stream
}

// overlaps reports whether the type cannot receive.
func (s *sample) overlaps() bool {
	return len(slices.Compact(slices.Sorted(slices.Values(s.places)))) < len(s.places)
}

// inPieces cuts the stream at random bytes.
func (s *sample) inPieces(visit func(from, to int64)) {
	size := int64(len(s.places))
	longest := []int64{1, 9, 300, 2 * size}[s.IntN(4)]
	for from := int64(0); from < size; {
		to := min(from+s.between(0, longest), size)
		visit(from, to)
		from = to
	}
}

func TestBoundsFollowTheTypeMap(t *testing.T) {
	eachSample(t, func(s *sample) {
		want := [5]int64{0, s.one.lower, s.one.extent()}
		if places := s.one.bytes(); places != nil {
			want[0], want[3], want[4] = int64(len(places)), slices.Min(places), slices.Max(places)+1-slices.Min(places)
		}
		got := [5]int64{s.layout.Size()}
		got[1], got[2] = s.layout.Extent()
		if got[3], got[4] = s.layout.TrueExtent(); got != want {
			t.Errorf("size, bounds and true bounds are %v, not %v", got, want)
		}
	})
}

func TestPackingResumesAtAnyByte(t *testing.T) {
	eachSample(t, func(s *sample) {
		want, buf := s.packed(s.memory), s.in(s.memory)
		s.inPieces(func(from, to int64) {
			got := make([]byte, to-from+1)
			if start := s.between(0, from); s.IntN(2) == 0 {
				buf.Pack(got[:to-from], from)
			} else {
				buf.Slice(start, to-start).Pack(got, from-start)
			}
			if !bytes.Equal(got[:to-from], want[from:to]) || got[to-from] != 0 {
				t.Errorf("bytes %d to %d are %x, not %x", from, to, got, want[from:to])
			}
		})
	})
}

func TestUnpackingResumesAtAnyByteAndLeavesHolesAlone(t *testing.T) {
	eachSample(t, func(s *sample) {
		if s.overlaps() {
			return
		}
		source := s.noise(int64(len(s.memory)))
		stream, want, copied := s.packed(source), slices.Clone(s.memory), slices.Clone(s.memory)
		for _, place := range s.places {
			want[place] = source[place]
		}
		s.inPieces(func(from, to int64) { s.in(s.memory).Unpack(stream[from:to], from) })
		Copy(s.in(copied), s.in(source))
		if !bytes.Equal(s.memory, want) || !bytes.Equal(copied, want) {
			t.Errorf("unpacked %x and copied %x, not %x", s.memory, copied, want)
		}
	})
}

func TestElementsAreCountedInAPartialStream(t *testing.T) {
	eachSample(t, func(s *sample) {
		var size int64
		for i, e := range s.all.entries {
			if n, whole := s.layout.ElementsIn(size); n != int64(i) || !whole {
				t.Errorf("%d bytes have %d elements (%t), not %d", size, n, whole, i)
			}
			if n, ok := s.layout.BytesOf(int64(i)); n != size || !ok {
				t.Errorf("%d elements have %d bytes (%t), not %d", i, n, ok, size)
			}
			if _, whole := s.layout.ElementsIn(size + 1); whole != (e.size == 1) {
				t.Errorf("one byte of an element of %d: whole is %t", e.size, whole)
			}
			if buf := s.in(s.memory); buf.Fit(size, 0) != nil || (errs.ClassOf(buf.Fit(size+1, 0)) == errs.Type) != (e.size > 1 && !buf.Contiguous()) {
				t.Errorf("a message of %d or %d bytes is misjudged", size, size+1)
			}
			size += e.size
		}
	})
}

func TestExternalIsEachElementBigEndian(t *testing.T) {
	eachSample(t, func(s *sample) {
		want := s.packed(s.memory)
		for rest, i := want, 0; len(rest) > 0; rest, i = rest[s.all.entries[i].size:], i+1 {
			if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
				slices.Reverse(rest[:s.all.entries[i].size])
			}
		}
		got, back := make([]byte, s.count*s.layout.ExternalSize()), make([]byte, len(s.memory))
		s.layout.PackExternal(got, s.in(s.memory), s.count)
		s.layout.UnpackExternal(s.in(back), got, s.count)
		if !bytes.Equal(got, want) || !bytes.Equal(s.packed(back), s.packed(s.memory)) {
			t.Errorf("packed %x, not %x, and unpacked %x", got, want, s.packed(back))
		}
	})
}

func TestAQuadrupleRoundsToTheNearestX87Number(t *testing.T) {
	for _, c := range []struct{ name, quad, x87 string }{
		{"one", "3fff0000000000000000000000000000", "3fff8000000000000000"},
		{"below half", "3fff0000000000000000ffffffffffff", "3fff8000000000000000"},
		{"tie to even", "3fff0000000000000001000000000000", "3fff8000000000000000"},
		{"tie from odd", "3fff0000000000000003000000000000", "3fff8000000000000002"},
		{"above half", "bfff0000000000000001000000000001", "bfff8000000000000001"},
		{"carry", "3fffffffffffffffffffffffffffffff", "40008000000000000000"},
		{"overflow", "7ffeffffffffffffffffffffffffffff", "7fff8000000000000000"},
		{"subnormal", "00000000000000000002000000000000", "00000000000000000001"},
		{"up to normal", "0000ffffffffffffffffffffffffffff", "00018000000000000000"},
		{"NaN with low bits", "7fff0000000000000000000000000001", "7fffc000000000000000"},
	} {
		quad, _ := hex.DecodeString(c.quad)
		got := make([]byte, 10)
		x87OfQuad(got, quad)
		if slices.Reverse(got); hex.EncodeToString(got) != c.x87 {
			t.Errorf("%s: %x, not %s", c.name, got, c.x87)
		}
	}
}

func TestAHugeTypeIsSmallAndPacksFromAnywhere(t *testing.T) {
	g, memory := generator{t: t}, []byte{1, 2, 3, 4, 5}
	pair := g.must(Vector(2, 1, 4, Basic(Byte, 1, 1)))
	huge := g.must(Vector(1<<20, 1, 0, g.must(Vector(1<<20, 1, 0, pair))))
	got := make([]byte, 5)
	huge.At(unsafe.Pointer(&memory[0]), 0, 1).Pack(got, 1<<40+1)
	if elements, _ := huge.ElementsIn(1<<42 + 1); huge.Size() != 1<<41 || elements != 1<<42+1 || !bytes.Equal(got, []byte{5, 1, 5, 1, 5}) {
		t.Errorf("size %d, %d elements, packed %v", huge.Size(), elements, got)
	}
}

func TestOverflowIsRefused(t *testing.T) {
	word := Basic(Signed, 8, 8)
	for name, construct := range map[string]func() (*Type, error){
		"size":     func() (*Type, error) { return Vector(1<<31, 1<<31, 0, word) },
		"stride":   func() (*Type, error) { return Vector(3, 1, math.MaxInt64/2, word) },
		"backward": func() (*Type, error) { return Vector(2, 1, math.MinInt64, word) },
		"bounds":   func() (*Type, error) { return Resized(word, math.MaxInt64, 1) },
		"span":     func() (*Type, error) { return Struct([]Block{{-1 << 62, 1, word}, {1 << 62, 1, word}}) },
		"array":    func() (*Type, error) { return Array([]Axis{Range(1<<31, 0, 1), Range(1<<31, 0, 1)}, word) },
	} {
		if _, err := construct(); !errors.Is(err, errs.Arg) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPackingAllocatesNothing(t *testing.T) {
	g, memory, stream := generator{t: t}, make([]byte, 1600), make([]byte, 500)
	buf := g.must(Struct([]Block{{0, 1, Basic(Signed, 4, 4)}, {8, 1, Basic(Float, 8, 8)}})).At(unsafe.Pointer(&memory[0]), 0, 100)
	if n := testing.AllocsPerRun(10, func() { buf.Pack(stream, 5); buf.Unpack(stream, 5) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
