// The same source serves every architecture.
TEXT ·ReserveStack(SB), 0, $131072-0
	RET
