// Package rcache keeps memory registered with a network card between messages. It imports only the base, and
// needs cgo and the build tag verbs or ucx.
//
// A registration holds pages, and not addresses. It goes stale when the process gives those pages back, and the
// card would then read or write memory that the program no longer sees. Hooks in the C library would miss that,
// since Go's runtime makes its own system calls. So the kernel tells of it, through userfaultfd (watch.go).
// Where the kernel will not, nothing is cached.
package rcache
