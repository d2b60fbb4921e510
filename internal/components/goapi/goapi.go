// Package goapi converts between the communicators of package mpi and those of core, for Covey's own
// tests and commands. Package mpi has no exported way to do that, so it sets the two variables.
package goapi

import "github.com/covey-mpi/covey/internal/core"

// These take and return a *mpi.Comm.
var (
	ToAPI  func(*core.Comm) any
	ToCore func(any) *core.Comm
)

// Wrap returns c as a Comm, which is mpi.Comm.
func Wrap[Comm any](c *core.Comm) *Comm { return ToAPI(c).(*Comm) }
