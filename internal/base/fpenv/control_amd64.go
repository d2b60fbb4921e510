package fpenv

// A control word has MXCSR in its low half. The high half is the x87 control word, which long double obeys.
const modeBits = 0x8000 | 0x6000 | 0x40 | // flush to zero, rounding, subnormals are zero
	0xf00<<32 // the x87 unit's rounding and precision

func control() uint64
func setControl(word uint64)
