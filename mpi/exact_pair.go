package mpi

import "math"

// This file has the fast way to an exact sum, which serves values whose magnitudes are not far apart.

// pair is a number that is exactly high + low, and so has about 106 bits.
type pair struct{ high, low float64 }

// add adds values for as long as the sum is exact and finite, and returns those that are left.
func (p *pair) add(values []float64) (rest []float64) {
	for len(values) > 4*sampled {
		block, n := sumAlike(values[:min(len(values), 1<<blockBits)])
		sum := *p
		if len(sum.addEach([]float64{block.high, block.low})) > 0 {
			return values
		}
		*p, values = sum, values[n:]
		if n < 1<<blockBits { // go past the value that was unlike the others
			n = min(len(values), 2*sampled)
			if rest := p.addEach(values[:n]); len(rest) > 0 {
				return values[n-len(rest):]
			}
			values = values[n:]
		}
	}
	return p.addEach(values)
}

const (
	blockBits = 10 // sumAlike adds up to 2^blockBits values
	sampled   = 8  // and takes their scale from the first few
)

// sumAlike adds values up to the first that is much greater or smaller than the first few, and says how many
// that is. Knowing their scale, it needs a third of the steps of addEach.
//
// With every value below 2^(top+1), high stays within one binade, so each addition takes the value's bits from
// 2^(top-40) up, and what it leaves is exact. Those remainders add up to at most 2^(top-31). They have no bits
// below 2^(top-84) if no value but 0 is below 2^(top-32), and so their sum is exact too.
func sumAlike(values []float64) (sum pair, n int) {
	var top uint64 // biased, as in a float64
	for _, x := range values[:sampled] {
		top = max(top, math.Float64bits(x)<<1>>53+4)
	}
	if top <= 32 || top+blockBits+2 >= 0x7ff {
		return pair{}, 0
	}
	offset, least := math.Float64frombits((top+blockBits+2)<<52|1<<51), (top-32)<<53
	high, low := offset, 0.0
	for ; n < len(values); n++ {
		x := values[n]
		if magnitude := math.Float64bits(x) << 1; magnitude-least >= 33<<53 && magnitude != 0 {
			break
		}
		next := high + x
		high, low = next, low+(x-(next-high))
	}
	return pair{high - offset, low}, n
}

// addEach is add for values of any scale.
func (p *pair) addEach(values []float64) (rest []float64) {
	high, low := p.high, p.low
	for i, x := range values {
		nextHigh, excess := twoSum(high, x)
		nextLow, lost := twoSum(low, excess)
		if lost != 0 { // it is NaN after an overflow
			rest = values[i:]
			break
		}
		high, low = nextHigh, nextLow
	}
	*p = pair{high, low}
	return rest
}

// twoSum returns a+b, and exactly what rounding has taken from it. The method is Knuth's.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// sumPairs gives a NaN where a sum does not fit.
func sumPairs(dst, a, b []pair) {
	for i := range dst {
		sum := a[i]
		if len(sum.addEach([]float64{b[i].high, b[i].low})) > 0 {
			sum.high = math.NaN()
		}
		dst[i] = sum
	}
}
