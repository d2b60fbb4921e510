//go:build !linux || portable

package mpi_test

// The components that tests try in turn.
var transports, windowComponents = []string{"local"}, []string{"pt2pt"}
