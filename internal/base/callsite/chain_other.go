//go:build !amd64

package callsite

func follow([]uintptr) {}
