//go:build !amd64

package site

func follow([]uintptr) {}
