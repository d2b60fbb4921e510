#include "textflag.h"

// The stand-in for g, as in direct_amd64.s. It is also its own thread's record (g.m) and that thread's
// system goroutine (m.g0), so that CallC stays on this stack.
DATA  standIn<>+0(SB)/8, $standIn<>(SB)
DATA  standIn<>+48(SB)/8, $standIn<>(SB)
GLOBL standIn<>(SB), NOPTR, $256

// C passes the func in R0 and its argument in R1, and expects R19 to R30 and F8 to F15 to be preserved.
// Go takes them in R26 and R0, preserves none, and may spill the argument to 8(RSP).
TEXT callAnywhere<>(SB), NOSPLIT|NOFRAME, $0
	SUB   $176, RSP
	STP   (R19, R20), 16(RSP)
	STP   (R21, R22), 32(RSP)
	STP   (R23, R24), 48(RSP)
	STP   (R25, R26), 64(RSP)
	STP   (R27, g), 80(RSP)
	STP   (R29, R30), 96(RSP)
	FSTPD (F8, F9), 112(RSP)
	FSTPD (F10, F11), 128(RSP)
	FSTPD (F12, F13), 144(RSP)
	FSTPD (F14, F15), 160(RSP)
	MOVD  RSP, R2
	MOVD  R2, (R1)
	MOVD  $standIn<>(SB), g
	MOVD  R0, R26
	MOVD  R1, R0
	MOVD  (R26), R2
	CALL  (R2)
	JMP   leave<>(SB)

TEXT unwind<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ZR, R0
	JMP  leave<>(SB)

TEXT leave<>(SB), NOSPLIT|NOFRAME, $0
	LDP   16(RSP), (R19, R20)
	LDP   32(RSP), (R21, R22)
	LDP   48(RSP), (R23, R24)
	LDP   64(RSP), (R25, R26)
	LDP   80(RSP), (R27, g)
	LDP   96(RSP), (R29, R30)
	FLDPD 112(RSP), (F8, F9)
	FLDPD 128(RSP), (F10, F11)
	FLDPD 144(RSP), (F12, F13)
	FLDPD 160(RSP), (F14, F15)
	ADD   $176, RSP
	RET

TEXT ·trampolines(SB), NOSPLIT, $0-16
	MOVD $callAnywhere<>(SB), R0
	MOVD R0, callAnywhere+0(FP)
	MOVD $unwind<>(SB), R0
	MOVD R0, unwind+8(FP)
	RET
