//go:build !linux || portable

package hwtopo

import (
	"embed"
	"runtime"
)

// Discover gives each processor a core of its own.
func Discover() (Machine, error) {
	ids := make([]int, runtime.NumCPU())
	for i := range ids {
		ids[i] = i
	}
	return describe(embed.FS{}, ids), nil // from no files
}

// physicalMemory is a guess, which only bounds what a rank holds of messages that it has not received.
func physicalMemory() int64 { return 8 << 30 }
