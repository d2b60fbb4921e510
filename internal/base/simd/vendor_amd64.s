#include "textflag.h"

// CPUID's leaf 0 spells the maker's name, whose first four letters are in BX.
TEXT ·vendor(SB), NOSPLIT, $0-4
	XORL AX, AX
	CPUID
	MOVL BX, ret+0(FP)
	RET
