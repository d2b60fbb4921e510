//go:build verbs && cgo

package verbs

/*
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include "calls.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Address is what a peer must know of a port. It has a fixed size, for encoding/binary.
type Address struct {
	GID       [16]byte
	LID       uint16
	Partition uint16 // its key; the top bit is set in a full member's
	MTU       uint8  // an ibv_mtu
	Reads     uint8  // reads and atomics in flight on a connection, in each direction
	Ethernet  bool
}

const fullMember = 0x8000

// MayReach reports whether two ports can be on one network, and in one partition in which they may talk.
func (a Address) MayReach(b Address) bool {
	sameNetwork := a.Ethernet == b.Ethernet && (a.Ethernet || [8]byte(a.GID[:]) == [8]byte(b.GID[:]))
	return sameNetwork && a.Partition|fullMember == b.Partition|fullMember && (a.Partition|b.Partition)&fullMember != 0
}

// Port is an active port of an open device, with a protection domain.
type Port struct {
	Address
	Device     string
	Number     int
	Atomics    bool
	MaxMessage int64
	Rate       float64 // in Gb/s, or 0 if it is not known

	options     Options
	gidIndex    int
	keyIndex    C.uint16_t
	maxReceives int
	context     *C.struct_ibv_context
	domain      *C.struct_ibv_pd
}

// Options say which ports to open, and how their connections behave.
type Options struct {
	Wanted   func(device string, port int) bool
	GIDIndex int // negative for the most routable
	Timeout  int // a packet is sent again after 4.096 µs times 2 to this power

	Partition    uint16 // 0 for the first of which a port is a full member
	ServiceLevel int
	TrafficClass int // negative for the system's
}

var loadVerbs = sync.OnceValue(func() error { return load(func() *C.char { return C.covey_load_ibverbs() }) })

func load(open func() *C.char) error {
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	if problem := open(); problem != nil {
		return errors.New(C.GoString(problem))
	}
	return nil
}

// check is for the calls that return an error number.
func check(call string, number C.int) error {
	if number == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", call, syscall.Errno(number))
}

// failure is for the calls that set errno.
func failure(call string, failed bool, errno error) error {
	if !failed {
		return nil
	}
	return fmt.Errorf("%s: %w", call, errno)
}

// Open opens every wanted port that is active. It returns an error only if there is none.
func Open(options Options) (ports []*Port, err error) {
	if err := loadVerbs(); err != nil {
		return nil, err
	}
	var count C.int
	list, err := C.covey_ibv_get_device_list(&count)
	if list == nil {
		return nil, failure("ibv_get_device_list", true, err)
	}
	defer C.covey_ibv_free_device_list(list)
	if count == 0 {
		return nil, errors.New("libibverbs has no driver for this host's devices (it needs ibverbs-providers)")
	}
	var reasons []string
	for _, device := range unsafe.Slice(list, count) {
		for number, last := 1, 1; number <= last; number++ {
			p := &Port{Device: C.GoString(&device.name[0]), Number: number, options: options}
			if err := p.open(device, &last); err != nil {
				p.Close()
				reasons = append(reasons, fmt.Sprintf("%v: %v", p, err))
			} else {
				ports = append(ports, p)
			}
		}
	}
	if ports == nil {
		return nil, errors.New(strings.Join(reasons, ", "))
	}
	return ports, nil
}

// open also stores the number of the device's last port, if it gets that far.
func (p *Port) open(device *C.struct_ibv_device, last *int) (err error) {
	if device.transport_type != C.IBV_TRANSPORT_IB {
		return errors.New("it is neither InfiniBand nor RoCE")
	}
	p.context, err = C.covey_ibv_open_device(device)
	if p.context == nil {
		return failure("ibv_open_device", true, err)
	}
	var limits C.struct_ibv_device_attr
	if err := check("ibv_query_device", C.covey_ibv_query_device(p.context, &limits)); err != nil {
		return err
	}
	*last = int(limits.phys_port_cnt)
	p.Atomics = limits.atomic_cap != C.IBV_ATOMIC_NONE
	p.Reads = uint8(min(16, limits.max_qp_rd_atom, limits.max_qp_init_rd_atom))
	p.maxReceives = int(limits.max_srq_wr)
	if err := p.describe(); err != nil {
		return err
	}
	p.domain, err = C.covey_ibv_alloc_pd(p.context)
	if p.domain == nil {
		return failure("ibv_alloc_pd", true, err)
	}
	return unix.SetNonblock(p.EventDescriptor(), true)
}

func (p *Port) describe() error {
	var port C.struct_ibv_port_attr
	if err := check("ibv_query_port", C.covey_ibv_query_port(p.context, C.uint8_t(p.Number), &port)); err != nil {
		return err
	}
	if port.state != C.IBV_PORT_ACTIVE || !p.options.Wanted(p.Device, p.Number) {
		return errors.New("it is not both active and allowed")
	}
	p.LID, p.MTU, p.MaxMessage = uint16(port.lid), uint8(port.active_mtu), int64(port.max_msg_sz)
	p.Ethernet = port.link_layer == C.IBV_LINK_LAYER_ETHERNET
	rate, _ := os.ReadFile(fmt.Sprintf("/sys/class/infiniband/%s/ports/%d/rate", p.Device, p.Number))
	_, _ = fmt.Sscan(string(rate), &p.Rate) // as in "200 Gb/sec (4X HDR)"
	if err := p.choosePartition(int(port.pkey_tbl_len)); err != nil {
		return err
	}
	return p.chooseGID(int(port.gid_tbl_len))
}

// choosePartition takes the first wanted key that gives full membership, or else the first wanted one.
func (p *Port) choosePartition(count int) error {
	wanted := p.options.Partition &^ fullMember
	for index := 0; index < count && p.Partition&fullMember == 0; index++ {
		var stored C.uint16_t
		if C.covey_ibv_query_pkey(p.context, C.uint8_t(p.Number), C.int(index), &stored) != 0 {
			continue
		}
		key := networkOrder(uint16(stored))
		if base := key &^ fullMember; base != 0 && (wanted == 0 || base == wanted) && (p.Partition == 0 || key&fullMember != 0) {
			p.Partition, p.keyIndex = key, C.uint16_t(index)
		}
	}
	switch {
	case p.Partition != 0:
		return nil
	case wanted != 0:
		return fmt.Errorf("it is not in the partition %#x", wanted)
	}
	return errors.New("it is in no partition")
}

// chooseGID prefers RoCE v2, and then IPv4 to IPv6 to a link-local address.
func (p *Port) chooseGID(count int) error {
	best := -1
	for index := range count {
		var entry C.struct_ibv_gid_entry
		if p.options.GIDIndex >= 0 && index != p.options.GIDIndex ||
			C.covey__ibv_query_gid_ex(p.context, C.uint32_t(p.Number), C.uint32_t(index), &entry, 0, C.sizeof_struct_ibv_gid_entry) != 0 {
			continue
		}
		gid := *(*[16]byte)(unsafe.Pointer(&entry.gid))
		ip, score := netip.AddrFrom16(gid), 0
		for _, good := range []bool{entry.gid_type == C.IBV_GID_TYPE_ROCE_V2, ip.Is4In6(), !ip.IsLinkLocalUnicast()} {
			score *= 2
			if good && p.Ethernet {
				score++
			}
		}
		if score > best {
			best, p.GID, p.gidIndex = score, gid, index
		}
	}
	if best < 0 {
		return fmt.Errorf("it has no GID with the index %d", max(p.options.GIDIndex, 0))
	}
	return nil
}

// route describes the way to another port.
func (p *Port) route(to Address) (route C.struct_ibv_ah_attr) {
	route.dlid, route.port_num, route.sl = C.uint16_t(to.LID), C.uint8_t(p.Number), C.uint8_t(p.options.ServiceLevel)
	if p.Ethernet {
		route.is_global, route.grh.sgid_index, route.grh.hop_limit = 1, C.uint8_t(p.gidIndex), 64
		*(*[16]byte)(unsafe.Pointer(&route.grh.dgid)) = to.GID
		route.grh.traffic_class = C.uint8_t(max(p.options.TrafficClass, 0))
	}
	return route
}

func (p *Port) String() string { return fmt.Sprintf("%s:%d", p.Device, p.Number) }

// Close follows the Close of everything that was made from the port.
func (p *Port) Close() {
	if p.domain != nil {
		C.covey_ibv_dealloc_pd(p.domain)
	}
	if p.context != nil {
		C.covey_ibv_close_device(p.context)
	}
}
