// Package cudatest gives tests GPU memory, from the driver or from its double. It needs cgo and the
// build tag cuda.
package cudatest
