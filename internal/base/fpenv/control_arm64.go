package fpenv

// A control word is FPCR. These bits are default NaN, flush to zero, rounding, and flush to zero in half precision.
const modeBits = 1<<25 | 1<<24 | 3<<22 | 1<<19

func control() uint64
func setControl(word uint64)
