// The same source serves every architecture.
TEXT ·ReserveStack(SB), 0, $917504-0
	RET
