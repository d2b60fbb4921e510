package goruntime

// DirectTrampolines returns those of this architecture. Go code here never loads g again, so any thread will do for Call.
func DirectTrampolines() (t Trampolines) {
	t.CallAnywhere, t.Unwind = trampolines()
	t.Call = t.CallAnywhere
	return t
}

func trampolines() (callAnywhere, unwind uintptr)
