//go:build linux && !portable

package mpi_test

// The components that tests try in turn.
var transports, windowComponents = []string{"sm", "tcp"}, []string{"sm", "pt2pt"}
