//go:build verbs && cgo

package openib

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/mca/rcache"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestAPortThatLeadsNowhereIsPassedOver(t *testing.T) {
	eachManager(t, func(t *testing.T, include string) {
		ranks := job(t, 3, include, "btl_openib_if_include=nowhere0,rxe0")
		a := ranks[0]
		a.send(ranks[1])
		ranks[1].until(func() bool { return ranks[1].arrivals == 1 })
		a.locked(func() {
			p := a.peers[ranks[1].env.Self]
			if first := a.ports[0]; first.Device != "nowhere0" || len(p.tries) < 2 || p.chosen.port == first {
				t.Errorf("%v is first, and %v was chosen after %d ways", first, p.chosen.port, len(p.tries))
			}
			_, _ = a.Reach(ranks[2].env.Self, ranks[2].Address()) // it is pending
			if next := a.peers[ranks[2].env.Self].connections[0]; next.port != p.chosen.port {
				t.Errorf("the next peer is first tried from %v", next.port)
			}
		})
	})
}

func TestAConnectionThatFailsIsDialledAgain(t *testing.T) {
	needsDevice(t)
	ranks := job(t, 2, "btl_openib_cpc_include=rdmacm")
	a, b := ranks[0], ranks[1]
	a.locked(func() {
		_, _ = a.Reach(b.env.Self, b.Address()) // it is pending
		a.peers[b.env.Self].connections[0].fail(errors.New("a route error"))
	})
	a.send(b)
	b.until(func() bool { return b.arrivals == 1 })
	a.until(func() bool { return len(a.broken) == 0 })
	if a.failure != nil || b.failure != nil {
		t.Errorf("the failures are %v and %v", a.failure, b.failure)
	}
}

func TestPartitionAndClassReachThePort(t *testing.T) {
	needsDevice(t)
	for setting, manager := range map[string]string{"pkey=0x7fff": "udcm", "ib_service_level=3": "udcm", "traffic_class=106": "rdmacm"} {
		ranks := job(t, 2, "btl_openib_"+setting)
		ranks[0].send(ranks[1])
		ranks[1].until(func() bool { return ranks[1].arrivals == 1 })
		if best := ranks[0].ports[0].managers[0].name; best != manager {
			t.Errorf("with %s the best manager is %s", setting, best)
		}
	}
	_, err := start(t, envOf(pmi.NewJob(1, false), 0), cpcs, "btl_openib_pkey=0x8001")
	if !strings.Contains(fmt.Sprint(err), "rxe0:1: it is not in the partition 0x1") {
		t.Errorf("got %v", err)
	}
}

func TestALinkThatGoesDownIsReported(t *testing.T) {
	needsDevice(t)
	testenv.Run(t, "sh", "-ec", `ip link add d2 up type dummy; ip address add 203.0.113.1/24 dev d2; rdma link add brief0 type rxe netdev d2`)
	r := job(t, 1, "btl_openib_if_include=brief0")[0]
	testenv.Run(t, "ip", "link", "set", "d2", "down")
	r.until(func() bool { return strings.Contains(r.log.String(), `on brief0:1, the device reports "port error"`) })
}

// ended counts the transfers that have succeeded.
type ended int

func (e *ended) Done(err error) {
	if err == nil {
		*e++
	}
}

// There are more puts than a connection has room for.
func TestShortPutsWaitForRoomAndRegisterNothing(t *testing.T) {
	needsDevice(t)
	ranks := job(t, 2)
	a, b := ranks[0], ranks[1]
	from, to := a.reach(b).RDMA, b.reach(a).RDMA
	memory, want, key := make([]byte, 2*depth-1), []byte{}, []byte{}
	b.locked(func() { key = must(to.Register(memory, true)).Key() })
	var count ended
	a.locked(func() {
		for len(want) < len(memory) {
			source := []byte{byte(len(want) + 1)}
			if err := from.Put(source, key, int64(len(want)), &count); err != nil {
				panic(err)
			}
			want = append(want, source...)
		}
	})
	a.until(func() bool { return int(count) == len(memory) })
	if !bytes.Equal(memory, want) || len(a.regions) != 0 {
		t.Errorf("the memory holds %v", memory)
	}
}

func TestFasterPortsComeFirstUnlessTheUserListsThem(t *testing.T) {
	ethernet := verbs.Address{Ethernet: true}
	ports := []*verbs.Port{
		{Device: "management", Number: 1, Rate: 25, Address: ethernet}, {Device: "roce", Number: 1, Rate: 200, Address: ethernet},
		{Device: "ib", Number: 1, Rate: 200}, {Device: "ib", Number: 2, Rate: 200},
	}
	for listed, want := range map[string]string{
		"": "[ib:2 ib:1 roce:1 management:1]", "Management ib:1 roce ib:2": "[management:1 ib:1 roce:1 ib:2]",
	} {
		sortPorts(ports, strings.Fields(listed), func(p *verbs.Port) bool { return p.Number == 2 || p.Ethernet })
		if fmt.Sprint(ports) != want {
			t.Errorf("%q gives %v", listed, ports)
		}
	}
}

func TestPortsMustShareANetworkAndAPartition(t *testing.T) {
	full, limited := verbs.Address{Partition: 0x8001}, verbs.Address{Partition: 1}
	for other, want := range map[verbs.Address]bool{
		full: true, limited: false, {Partition: 0x8002}: false,
		{Partition: 0x8001, Ethernet: true}: false, {Partition: 0x8001, GID: [16]byte{7: 1}}: false, {Partition: 0x8001, GID: [16]byte{8: 1}}: true,
	} {
		if limited.MayReach(other) != want {
			t.Errorf("a limited member and %+v: want %v", other, want)
		}
	}
}

func TestARegistrationServesUntilItsPagesGo(t *testing.T) {
	needsDevice(t)
	r := must(start(t, envOf(pmi.NewJob(1, false), 0), cpcs))
	memory := must(unix.Mmap(-1, 0, 64<<10, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
	keyOf := func(b []byte) (key uint32) {
		r.locked(func() {
			region := must(r.ports[0].register(b, verbs.RemoteRead))
			defer region.Release()
			var address uint64
			address, key = region.Remote()
			if address != uint64(rcache.SpanOf(b).Start) {
				t.Errorf("%p has the address %#x", b, address)
			}
		})
		return key
	}
	first := keyOf(memory)
	if keyOf(memory[100:]) != first {
		t.Error("a part of a buffer was registered again")
	}
	if err := unix.Madvise(memory, unix.MADV_DONTNEED); err != nil || keyOf(memory) == first {
		t.Errorf("a registration outlived its pages (%v)", err)
	}
}
