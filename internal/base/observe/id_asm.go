//go:build amd64 || arm64

package observe

// threadID returns the address of the runtime's record of this goroutine, which never moves. A C
// thread keeps one goroutine for all its calls.
func threadID() uintptr
