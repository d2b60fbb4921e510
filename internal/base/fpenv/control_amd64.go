package fpenv

// A control word is MXCSR, with the x87 unit's, which long double obeys, in the high half.
const modeBits = 0x8000 | 0x6000 | 0x40 | // flush to zero, rounding, subnormals are zero
	0xf00<<32 // the x87 unit's rounding and precision

func control() uint64
func setControl(word uint64)
