package op

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Order compares the numbers that two byte slices start with.
type Order func(a, b []byte) int

func orderOf[T Real](a, b []byte) int { return cmp.Compare(view[T](&a[0], 1)[0], view[T](&b[0], 1)[0]) }

var orders = map[number]Order{
	{datatype.Signed, 1}: orderOf[int8], {datatype.Unsigned, 1}: orderOf[uint8],
	{datatype.Signed, 2}: orderOf[int16], {datatype.Unsigned, 2}: orderOf[uint16],
	{datatype.Signed, 4}: orderOf[int32], {datatype.Unsigned, 4}: orderOf[uint32],
	{datatype.Signed, 8}: orderOf[int64], {datatype.Unsigned, 8}: orderOf[uint64],
	{datatype.Float, 4}: orderOf[float32], {datatype.Float, 8}: orderOf[float64],
}

// locator is MINLOC or MAXLOC on packed pairs. It keeps the pair with the better value, or the lower index in a tie.
type locator struct {
	value, index    Order
	valueSize, size int
	sign            int // 1 if the lesser value is the better, else -1
}

func (l *locator) apply(dst, a, b []byte) {
	for at := 0; at < len(dst); at += l.size {
		x, y := a[at:at+l.size], b[at:at+l.size]
		if cmp.Or(l.sign*l.value(x, y), l.index(x[l.valueSize:], y[l.valueSize:])) > 0 {
			x = y
		}
		copy(dst[at:], x)
	}
}

func pairTable(t *datatype.Type, cNumbers CNumbers) *Table {
	order := func(t *datatype.Type) Order {
		if native := orders[number{t.Kind(), t.Size()}]; native != nil {
			return native
		}
		return cNumbers.Order(t.Kind(), t.Size())
	}
	parts := t.Parts()
	value, index := parts[0].Type, parts[len(parts)-1].Type
	least := locator{value: order(value), index: order(index), valueSize: int(value.Size()), size: int(t.Size()), sign: 1}
	if least.value == nil || least.index == nil {
		return &Table{}
	}
	greatest := least
	greatest.sign = -1
	return &Table{OpMinloc: Kernel[byte](least.apply), OpMaxloc: Kernel[byte](greatest.apply)}
}
