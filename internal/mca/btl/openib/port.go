//go:build verbs && cgo

package openib

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// port is one of the rank's ports, with all that belongs to its protection domain.
type port struct {
	*verbs.Port
	module     *module
	index      uint8 // among the module's
	address    portAddress
	managers   []openManager // best first
	stopEvents func()
	fatal      error // of the device or its queues; it then completes nothing more

	queues  *verbs.Queues // nil until it is needed
	byPair  map[uint32]*connection
	senders int // peers whose packets have come
	slabs   []*verbs.Memory
	buffers []verbs.Piece // the free parts of slabs

	batch   [32]verbs.Completion
	arrived []verbs.Completion // the part of batch that Arm found
}

// portAddress is what a rank publishes of a port.
type portAddress struct {
	Port     verbs.Address
	Managers map[string][]byte
}

// openPorts returns the ports that are active and allowed, best first. It loads no library on a host
// without a device.
func openPorts(params *param.Registry) ([]*verbs.Port, error) {
	if devices, _ := filepath.Glob("/dev/infiniband/uverbs*"); len(devices) == 0 {
		return nil, errors.New("this host has no RDMA device in /dev/infiniband")
	}
	key, _ := parsePartition(params.Text(partition)) // Load has checked it
	ports, err := verbs.Open(verbs.Options{
		Wanted: func(device string, port int) bool {
			return allowed(params, ifInclude, ifExclude, device, device+":"+strconv.Itoa(port))
		},
		GIDIndex: params.Int(gidIndex), Timeout: params.Int(ackTimeout),
		Partition: key, ServiceLevel: params.Int(serviceLevel), TrafficClass: params.Int(trafficClass),
	})
	sortPorts(ports, param.List(params.Text(ifInclude)), isNear)
	kept := len(ports)
	if most := params.Int(maxPorts); most > 0 {
		kept = min(kept, most)
	}
	for _, p := range ports[kept:] {
		p.Close()
	}
	return ports[:kept], err
}

// sortPorts follows the user's list, then puts faster ports first, then InfiniBand before Ethernet, and then near ones.
func sortPorts(ports []*verbs.Port, listed []string, near func(*verbs.Port) bool) {
	place := func(p *verbs.Port) int {
		return slices.IndexFunc(listed, func(item string) bool {
			return strings.EqualFold(item, p.Device) || strings.EqualFold(item, p.String())
		})
	}
	slices.SortStableFunc(ports, func(a, b *verbs.Port) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(b.Rate, a.Rate),
			trueFirst(!a.Ethernet, !b.Ethernet), trueFirst(near(a), near(b)))
	})
}

// isNear reports whether a port's card is attached to a processor on which this rank may run.
func isNear(p *verbs.Port) bool {
	text, _ := os.ReadFile("/sys/class/infiniband/" + p.Device + "/device/local_cpulist") // a device in software is near to none
	local, _ := hwtopo.ParseList(strings.TrimSpace(string(text)))
	own := unix.NewCPUSet(hwtopo.MaxCPUs)
	return unix.SchedGetaffinityDynamic(0, own) == nil && slices.ContainsFunc(local, own.IsSet)
}

// trueFirst compares two conditions for a sort.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// addPort takes over a port. Only the first locks its buffers now, so that a low limit shows at the start.
func (m *module) addPort(opened *verbs.Port, components []cpc) (err error) {
	p := &port{
		Port: opened, module: m, index: uint8(len(m.ports)), byPair: map[uint32]*connection{},
		address: portAddress{opened.Address, map[string][]byte{}},
	}
	if p.index == 0 {
		err = p.openQueues()
	}
	if err == nil {
		p.stopEvents, err = m.serve(p.EventDescriptor(), p.drainEvents)
	}
	if err == nil {
		err = p.openManagers(components)
	}
	if err != nil {
		err = m.explain(err, "so "+p.String()+" is not used")
		p.close()
		return err
	}
	m.ports = append(m.ports, p)
	return nil
}

func (p *port) openQueues() (err error) {
	if p.queues != nil || p.fatal != nil {
		return p.fatal
	}
	m := p.module
	if len(p.slabs) == 0 {
		if err := p.grow(); err != nil {
			return err
		}
	}
	count := m.env.Params.Int(receiveBuffers)
	queues, err := p.NewQueues(count, receiveGrowth*count, m.bufferSize(), inFlight)
	if err != nil {
		return err
	}
	if err := m.env.Engine.Watch(queues.Descriptor()); err != nil {
		queues.Close()
		return err
	}
	p.queues = queues
	return nil
}

// name returns what peers know the port as.
func (p *port) name() remotePort { return remotePort{p.module.env.Self, p.index} }

// activate has the port polled, once a peer has been heard of there. One that leads nowhere costs nothing.
func (p *port) activate() {
	if m := p.module; !slices.Contains(m.active, p) {
		m.active = append(m.active, p)
		m.env.Engine.Nudge()
	}
}

// addSender adds receive buffers once the peers that send have more credit than there are buffers.
func (p *port) addSender() {
	p.senders++
	if p.senders > 1 && p.senders*window > p.queues.Buffers() {
		_ = p.queues.Grow() // without them, a sender's device at times has to try again
	}
}

// drainEvents reports what the device says outside any request.
func (p *port) drainEvents() {
	m := p.module
	for e, ok := p.NextEvent(); ok; e, ok = p.NextEvent() {
		err := fmt.Errorf("the device reports %q", e.Text)
		if e.Scope != verbs.Harmless {
			m.warn("on %v, %v", p, err)
		}
		switch c := p.byPair[e.Pair]; {
		case e.Scope == verbs.PairFailed && c != nil:
			c.fail(err)
		case e.Scope == verbs.DeviceFailed:
			p.fatal = err
			p.failAll(err)
		}
	}
}

// failAll is for an error, or nil, of what every connection of the port depends on.
func (p *port) failAll(err error) {
	if err == nil {
		return
	}
	for _, peer := range p.module.peers {
		for _, c := range peer.connections {
			if c.port == p {
				c.fail(err)
			}
		}
	}
}

func (p *port) close() {
	if p.stopEvents != nil {
		p.stopEvents()
	}
	for _, manager := range p.managers {
		manager.close()
	}
	for _, slab := range p.slabs {
		slab.Close()
	}
	if p.queues != nil {
		p.module.env.Engine.Unwatch(p.queues.Descriptor())
		p.queues.Close()
	}
	p.Close()
}
