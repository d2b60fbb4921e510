//go:build !amd64 && !arm64

package goruntime

// DirectTrampolines returns those of this architecture, or zeros if it has none.
func DirectTrampolines() Trampolines { return Trampolines{} }
