package callsite

// follow stores return addresses from the frame pointers, starting with its caller's. Into is not empty.
//
//go:noescape
func follow(into []uintptr)
