#include "textflag.h"

// Go code keeps the goroutine's record, g, in R14, and most functions begin by comparing the stack
// pointer with the limit in its third word. In this stand-in the limit is zero, so they always go on.
GLOBL standIn<>(SB), NOPTR, $32

// After a call of assembly, Go code loads R14 again from the thread's storage. On a C thread that
// holds the g of its own stack, whose limit must therefore be far enough away.
TEXT call<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ (TLS), AX
	TESTQ AX, AX
	JZ refuse
	LEAQ -16384(SP), CX
	CMPQ CX, 16(AX)
	JLS refuse
	JMP callAnywhere<>(SB)

refuse:
	XORL AX, AX
	RET

// C passes the func in DI and its argument in SI, and expects six registers to be preserved. Go takes
// them in DX and AX, preserves none, wants a zero in X15, and may spill the argument to 0(SP).
TEXT callAnywhere<>(SB), NOSPLIT|NOFRAME, $0
	SUBQ $56, SP
	MOVQ BX, 8(SP)
	MOVQ BP, 16(SP)
	MOVQ R12, 24(SP)
	MOVQ R13, 32(SP)
	MOVQ R14, 40(SP)
	MOVQ R15, 48(SP)
	MOVQ SP, (SI)
	LEAQ standIn<>(SB), R14
	XORPS X15, X15
	MOVQ DI, DX
	MOVQ SI, AX
	MOVQ (DX), CX
	CALL CX
	MOVQ 8(SP), BX
	MOVQ 16(SP), BP
	MOVQ 24(SP), R12
	MOVQ 32(SP), R13
	MOVQ 40(SP), R14
	MOVQ 48(SP), R15
	ADDQ $56, SP
	RET

// The address to which that CALL returns is still just below the stored stack pointer.
TEXT unwind<>(SB), NOSPLIT|NOFRAME, $0
	SUBQ $8, SP
	XORL AX, AX
	RET

TEXT ·trampolines(SB), NOSPLIT, $0-24
	LEAQ call<>(SB), AX
	MOVQ AX, call+0(FP)
	LEAQ callAnywhere<>(SB), AX
	MOVQ AX, callAnywhere+8(FP)
	LEAQ unwind<>(SB), AX
	MOVQ AX, unwind+16(FP)
	RET
