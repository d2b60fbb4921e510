//go:build verbs && cgo

package openib

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// cpc is a component of the framework that sets up connections (Open MPI's "connection pseudo-component").
type cpc struct {
	name string
	// open publishes an address and returns a manager, or gives the reason to decline, such as
	// the thread level in the module's Env.
	open func(*module) (manager, error)
}

// cpcs lists the components, best first. Two ranks use the first that both have opened.
//
// Both are safe at every thread level for one reason: their goroutines and timers do nothing
// outside module.locked, and none of their calls waits for a peer.
var cpcs = []cpc{{"rdmacm", openRDMACM}, {"udcm", openUDCM}}

// manager connects queue pairs, whether or not either rank is in MPI. It answers only holders of
// the job's secret. When two ranks dial each other at once, they end up with one connection.
type manager interface {
	// dial reports false if the peer has not opened this manager. Otherwise it makes a
	// connection, which it will establish or fail.
	dial(peer pmi.Proc, theirs portInfo, parts address) (bool, error)
	close()
}

type openManager struct {
	name string
	manager
}

func (m *module) openManagers(components []cpc) error {
	params := m.env.Params
	var notes []string
	surprising := false // one that the user could expect has declined
	for _, c := range components {
		if !allowed(params, cpcInclude, cpcExclude, c.name) {
			notes = append(notes, c.name+" is left out by btl_openib_cpc_include or _exclude")
		} else if manager, err := c.open(m); err != nil {
			notes = append(notes, fmt.Sprintf("%s declined: %v", c.name, err))
			surprising = surprising || params.Text(cpcInclude) != ""
		} else {
			m.managers = append(m.managers, openManager{c.name, manager})
			notes = append(notes, c.name+" is usable")
		}
	}
	report := fmt.Sprintf("on %v at %v, %s", m.port, m.env.Threads, strings.Join(notes, "; "))
	if len(m.managers) == 0 {
		return errors.New("no connection manager can run: " + report)
	}
	if surprising || params.Verbose(btl.Name) {
		fmt.Fprintf(params.Log, "btl openib: %v prefers %s: %s\n", m.env.Self, m.managers[0].name, report)
	}
	return nil
}

func (m *module) dial(peer pmi.Proc, theirs portInfo, parts address) error {
	for _, manager := range m.managers {
		if dialled, err := manager.dial(peer, theirs, parts); dialled || err != nil {
			return err
		}
	}
	return errors.New("it has opened none of this rank's connection managers")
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
	go func() {
		_ = conn.Read(func(uintptr) bool { // it ends with an error, when the file is closed
			m.locked(drain)
			return false
		})
	}()
	// Close waits for the reader, which may be waiting for the lock that stop's caller holds.
	return func() { go file.Close() }, nil
}
