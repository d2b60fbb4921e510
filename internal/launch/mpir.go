package launch

import (
	"sync/atomic"
	_ "unsafe" // for go:linkname

	"github.com/covey-mpi/covey/internal/launch/daemon"
)

// This is the starter's side of the MPI Forum's MPIR Process Acquisition Interface, by which a parallel debugger
// finds the ranks. The debugger looks up these symbols in mpirun, and the names of the fields in its debugging
// information. It sets MPIR_being_debugged, breaks in MPIR_Breakpoint, reads the table and attaches to each rank.
// Meanwhile the ranks wait in MPI_Init, whose fence cannot end before the table is whole. A debugger may also
// attach to mpirun later, and read the table then.

// procDesc is MPIR_PROCDESC. Its strings end with a zero.
//
//nolint:revive // the interface gives the names
type procDesc struct {
	host_name       *byte
	executable_name *byte
	pid             int32
}

var (
	//go:linkname mpirTable MPIR_proctable
	mpirTable *procDesc
	//go:linkname mpirTableSize MPIR_proctable_size
	mpirTableSize int32
	//go:linkname mpirState MPIR_debug_state
	mpirState int32
	//go:linkname mpirBeingDebugged MPIR_being_debugged
	mpirBeingDebugged int32

	// That these two exist says that mpirun is no rank, and that a debugger need not attach to every rank.
	//go:linkname mpirStarter MPIR_i_am_starter
	mpirStarter int32
	//go:linkname mpirPartialAttach MPIR_partial_attach_ok
	mpirPartialAttach int32
)

// mpirSpawned is the state MPIR_DEBUG_SPAWNED.
const mpirSpawned = 1

//go:linkname mpirBreakpoint MPIR_Breakpoint
//go:noinline
func mpirBreakpoint() {}

// procTable gathers the ranks' processes as the hosts report them.
type procTable struct {
	ranks []procDesc
	known int
}

// add records a host's ranks, and shows the table to a debugger once it is whole.
func (t *procTable) add(host string, started daemon.Started) {
	if t.ranks == nil {
		t.ranks = make([]procDesc, started.JobSize)
	}
	name := cString(host)
	for _, p := range started.Processes {
		t.ranks[p.Rank] = procDesc{name, cString(p.Path), int32(p.PID)}
	}
	t.known += len(started.Processes)
	if t.known < len(t.ranks) {
		return
	}
	mpirTable, mpirTableSize, mpirState = &t.ranks[0], int32(len(t.ranks)), mpirSpawned
	mpirStarter, mpirPartialAttach = 1, 1 // the linker drops a variable that nothing uses
	if atomic.LoadInt32(&mpirBeingDebugged) != 0 {
		mpirBreakpoint()
	}
}

func cString(s string) *byte { return &[]byte(s + "\x00")[0] }
