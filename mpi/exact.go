package mpi

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// ReproducibleSum returns on every rank the sum of the values of all ranks. It is the exact sum, rounded once, so
// its bits do not depend on the number of ranks, on how they share the values, or on the order. It is collective.
//
// To add numbers that are not in a slice, or to make several sums in one call, use [ExactSum].
func ReproducibleSum(c *Comm, values []float64) (float64, error) {
	if err := c.inner.CheckIntra(); err != nil {
		return 0, c.wrap("ReproducibleSum", err)
	}
	// Most sums fit in a pair, which is a short message. If this one does not, every rank learns that.
	var own pair
	rest := own.add(values)
	short := []pair{own, {}}
	if len(rest) > 0 {
		short[0].high = math.NaN()
	}
	if err := collective(c, "ReproducibleSum", coll.Allreduce, short[:1], short[1:], sumPairs, 0); err != nil {
		return 0, err
	}
	if all := short[1]; !math.IsNaN(all.high) {
		return all.high + all.low, nil
	}
	long := make([]ExactSum, 1)
	long[0].Add(own.high, own.low)
	long[0].Add(rest...)
	if err := collective(c, "ReproducibleSum", coll.Allreduce, long, long, SumExact, 0); err != nil {
		return 0, err
	}
	return long[0].Float64(), nil
}

// ExactSum is a sum of floating-point numbers that is never rounded. The zero value is 0. It holds no
// pointers, so a slice of them can be sent, or reduced with [SumExact].
type ExactSum struct {
	// The sum of the finite numbers is that of digits[i] << 32i, in units of 2^-1074, the least float64.
	// A digit may be negative or longer than 32 bits until the next carry.
	digits  [68]int64
	pending int32 // no digit is beyond ±(pending+1)<<52
	special uint8 // which of the bits below have been added
	_       [3]byte
}

// The numbers that are not finite.
const (
	plusInfinity = 1 << iota
	minusInfinity
	notANumber
)

// maxPending leaves room to add two sums digit by digit.
const maxPending = 1000

// Add adds values to s.
func (s *ExactSum) Add(values ...float64) {
	const chunk = 1 << 16 // after which a pair is tried again
	for len(values) > 4*sampled {
		var p pair
		n := min(len(values), chunk)
		s.addBinned(p.add(values[:n]))
		s.addEach([]float64{p.high, p.low})
		values = values[n:]
	}
	s.addEach(values)
}

func (s *ExactSum) addEach(values []float64) {
	for len(values) > 0 {
		n := min(len(values), maxPending)
		s.reserve(n)
		for _, x := range values[:n] {
			word := math.Float64bits(x)
			if word>>52&0x7ff == 0x7ff {
				s.addSpecial(x)
			} else {
				s.addFinite(word)
			}
		}
		values = values[n:]
	}
}

// reserve makes room for n calls of addFinite.
func (s *ExactSum) reserve(n int) {
	if int(s.pending)+n > maxPending {
		s.carry()
	}
	s.pending += int32(n)
}

// addFinite takes the bits of a float64.
func (s *ExactSum) addFinite(word uint64) {
	exponent := word >> 52 & 0x7ff
	normal := (exponent + 0x7ff) >> 11 // 0 if the exponent is, and else 1
	shift, sign := exponent-normal, -int64(word>>63)
	signed := int64(word&(1<<52-1)|normal<<52) ^ sign - sign
	s.digits[shift>>5] += int64(uint32(signed << (shift & 31)))
	s.digits[shift>>5+1] += signed >> 1 >> (^shift & 31)
}

// addBinned first adds in floating point, with a bin for each 8 exponents. It cuts a value into halves of 26 and
// 27 bits. The like halves in a bin span at most 34 bits, so it may be given up to 2^19 values.
func (s *ExactSum) addBinned(values []float64) {
	if len(values) < 128 { // too few to pay for the bins
		s.addEach(values)
		return
	}
	var bins [1 << 8]pair
	for _, x := range values {
		word := math.Float64bits(x)
		high, bin := math.Float64frombits(word&^(1<<27-1)), &bins[uint8(word>>55)]
		bin.high += high
		bin.low += x - high
	}
	for _, bin := range bins[len(bins)-4:] { // only these can overflow, and the last has the numbers that are not finite
		if math.IsInf(bin.high, 0) || math.IsNaN(bin.high) {
			s.addEach(values)
			return
		}
	}
	s.reserve(2 * len(bins))
	for i := range &bins {
		if high, low := math.Float64bits(bins[i].high), math.Float64bits(bins[i].low); high|low != 0 {
			s.addFinite(high)
			s.addFinite(low)
		}
	}
}

func (s *ExactSum) addSpecial(x float64) {
	switch {
	case x > 0:
		s.special |= plusInfinity
	case x < 0:
		s.special |= minusInfinity
	default:
		s.special |= notANumber
	}
}

func (s *ExactSum) carry() {
	carry(s.digits[:])
	s.pending = 0
}

// carry leaves every digit but the last from 0 to 2^32-1. The last then has the sign of the whole.
func carry(digits []int64) {
	var carried int64
	for i := range len(digits) - 1 {
		carried += digits[i]
		digits[i] = int64(uint32(carried))
		carried >>= 32
	}
	digits[len(digits)-1] += carried
}

// Float64 returns the float64 that is nearest to s, or the even one of two. It is NaN if a NaN or both
// infinities have been added, and never -0.
func (s *ExactSum) Float64() float64 {
	switch s.special {
	case 0:
	case plusInfinity:
		return math.Inf(1)
	case minusInfinity:
		return math.Inf(-1)
	default:
		return math.NaN()
	}
	all := s.digits
	low, high := 0, len(all)
	for high > 0 && all[high-1] == 0 {
		high--
	}
	for low < high && all[low] == 0 {
		low++
	}
	digits := all[low:min(high+1, len(all))]
	carry(digits)
	if digits[len(digits)-1] >= 0 {
		return nearest(digits, low)
	}
	for i := range digits {
		digits[i] = -digits[i]
	}
	carry(digits)
	return -nearest(digits, low)
}

// nearest rounds digits of 32 bits, of which the first has the index low in a sum.
func nearest(digits []int64, low int) float64 {
	// Top gets the leading 64 bits. Its last is also set if any below it is, which is all that rounding needs.
	var top uint64
	exponent := 32*(low+len(digits)) - 1074
	for i := len(digits) - 1; i >= 0; i-- {
		digit, room := uint64(digits[i]), min(bits.LeadingZeros64(top), 32)
		top, exponent = top<<room|digit>>(32-room), exponent-room
		if uint32(digit<<room) != 0 {
			top |= 1
		}
	}
	return math.Ldexp(float64(top), exponent) // a result so small that this would round it again has under 53 bits
}

// GobEncode lets s travel in [SendValue] and the collectives on values. The bytes are for a message, and not to be stored.
func (s ExactSum) GobEncode() ([]byte, error) { return datatype.Of([]ExactSum{s}).Bytes(), nil }

// GobDecode is the inverse of GobEncode.
func (s *ExactSum) GobDecode(data []byte) error {
	memory := datatype.Of(unsafe.Slice(s, 1)).Bytes()
	if len(data) != len(memory) {
		return errs.New(errs.Type, "an ExactSum has %d bytes, and not %d", len(memory), len(data))
	}
	copy(memory, data)
	return nil
}

// SumExact is the [Op] that adds exact sums.
func SumExact(dst, a, b []ExactSum) {
	for i := range dst {
		d, x, y := &dst[i], &a[i], &b[i]
		Sum(d.digits[:], x.digits[:], y.digits[:])
		d.pending, d.special = x.pending+y.pending+1, x.special|y.special
		if d.pending > maxPending {
			d.carry()
		}
	}
}
