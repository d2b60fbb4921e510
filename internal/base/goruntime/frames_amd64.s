#include "textflag.h"

// A goroutine's record starts with the bounds of its stack, outside which the walk stops.
TEXT ·ReturnAddresses(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ into_base+0(FP), DI
	MOVQ into_len+8(FP), BX
	MOVQ (TLS), SI
	MOVQ BP, AX
	XORL CX, CX

frame:
	CMPQ AX, 0(SI)
	JB   done
	LEAQ 16(AX), DX
	CMPQ DX, 8(SI)
	JA   done
	MOVQ 8(AX), DX
	MOVQ DX, (DI)(CX*8)
	MOVQ (AX), AX
	INCQ CX
	CMPQ CX, BX
	JB   frame

done:
	RET
