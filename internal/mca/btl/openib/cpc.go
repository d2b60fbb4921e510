//go:build verbs && cgo

package openib

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/mca/btl"
)

// cpc is a component of the framework that sets up connections (Open MPI's "connection pseudo-component").
type cpc struct {
	name string
	// open publishes an address and returns a manager, or gives the reason to decline, such as
	// the thread level in the module's Env.
	open func(*port) (manager, error)
}

// cpcs lists the components in RoCE's order. On InfiniBand the last is best, since it asks nothing of the
// subnet manager.
//
// Both are safe at every thread level for one reason: their goroutines and timers do nothing
// outside module.locked, and none of their calls waits for a peer.
var cpcs = []cpc{{rdmacmName, openRDMACM}, {udcmName, openUDCM}}

// manager connects queue pairs, whether or not either rank is in MPI. It answers only holders of
// the job's secret. When two ranks dial each other at once, they end up with one connection
// between each two ports.
type manager interface {
	// dial makes a connection, unless it has one to that port. It may later establish or fail it.
	dial(to remotePort, theirs portAddress) error
	close()
}

type openManager struct {
	name string
	manager
}

func (p *port) openManagers(components []cpc) error {
	m, params := p.module, p.module.env.Params
	if !p.Ethernet {
		components = slices.Clone(components)
		slices.Reverse(components)
	}
	var notes []string
	surprising := false // one that the user could expect has declined
	for _, c := range components {
		if !allowed(params, cpcInclude, cpcExclude, c.name) {
			notes = append(notes, c.name+" is left out by btl_openib_cpc_include or _exclude")
		} else if manager, err := c.open(p); err != nil {
			notes = append(notes, fmt.Sprintf("%s declined: %v", c.name, err))
			surprising = surprising || params.Text(cpcInclude) != ""
		} else {
			p.managers = append(p.managers, openManager{c.name, manager})
			notes = append(notes, c.name+" is usable")
		}
	}
	report := fmt.Sprintf("on %v at %v, %s", p, m.env.Threads, strings.Join(notes, "; "))
	if len(p.managers) == 0 {
		return errors.New("no connection manager can run: " + report)
	}
	if surprising || params.Verbose(btl.Name) {
		m.warn("prefers %s: %s", p.managers[0].name, report)
	}
	return nil
}

// locked runs f under the engine's lock, unless the module has closed.
func (m *module) locked(f func()) {
	m.env.Engine.Lock()
	defer m.env.Engine.Unlock()
	if !m.closed {
		f()
	}
}

// after runs f like locked, later.
func (m *module) after(delay time.Duration, f func()) *time.Timer {
	return time.AfterFunc(delay, func() { m.locked(f) })
}

// serve runs drain like locked, now and whenever more comes to a descriptor that never blocks.
func (m *module) serve(fd int, drain func()) (stop func(), err error) {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	file := os.NewFile(uintptr(own), "rdma events")
	conn, _ := file.SyscallConn() // it fails only for a nil file
	stopped := false              // the engine's lock guards it
	go func() {
		_ = conn.Read(func(uintptr) bool { // it ends with an error, when the file is closed
			m.locked(func() {
				if !stopped {
					drain()
				}
			})
			return false
		})
	}()
	// Close waits for the reader, which may be waiting for the lock that stop's caller holds.
	return func() {
		stopped = true
		go file.Close()
	}, nil
}
