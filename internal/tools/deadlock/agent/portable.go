//go:build !linux || portable

package agent

import "github.com/covey-mpi/covey/internal/tools/deadlock"

// inspectThreads cannot see the threads of a C program.
func inspectThreads(state *deadlock.State, _ []int, _ int) { state.MayWake = deadlock.OtherThread }
