//go:build !amd64

package trace

// ticks stands still, so a stopwatch reads the clock each time.
func ticks() uint64 { return 0 }
