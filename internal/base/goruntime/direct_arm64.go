package goruntime

// DirectTrampolines returns those of this architecture, which has no Call.
func DirectTrampolines() (t Trampolines) {
	t.CallAnywhere, t.Unwind = trampolines()
	return t
}

func trampolines() (callAnywhere, unwind uintptr)
