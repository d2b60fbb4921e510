//go:build race

package testenv

// Race says that the race detector is on, which makes code slow and changes what it allocates.
const Race = true
