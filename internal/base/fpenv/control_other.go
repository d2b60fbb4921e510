//go:build !amd64 && !arm64

package fpenv

// Elsewhere Covey serves Go programs, which have one mode.
const modeBits = 0

func control() uint64   { return 0 }
func setControl(uint64) {}
