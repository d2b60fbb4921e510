package goruntime

// DirectTrampolines returns those of this architecture, or zeros if it has none.
func DirectTrampolines() (t Trampolines) {
	t.Call, t.CallAnywhere, t.Unwind = trampolines()
	return t
}

func trampolines() (call, callAnywhere, unwind uintptr)
