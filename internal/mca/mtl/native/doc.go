// Package native makes an mtl module of a table of C functions (native.h), at one cgo call for each
// operation. The components fill in the table. It is empty without cgo and one of their build tags.
package native
