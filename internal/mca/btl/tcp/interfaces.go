package tcp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
)

// portRange is the parameters that confine one family's ports, for a firewall's sake.
type portRange struct{ first, count *param.Param }

func newPortRange(version string) portRange {
	first := &param.Param{
		Name: "btl_tcp_port_min_" + version, Type: param.Size, Default: "0", Max: 1<<16 - 1, Level: param.UserDetail,
		Help: "The lowest IP" + version + " port to listen on, or 0 to let the kernel choose.",
	}
	return portRange{first, &param.Param{
		Name: "btl_tcp_port_range_" + version, Type: param.Size, Default: "65536", Min: 1, Max: 1 << 16, Level: param.UserDetail,
		Help: "How many ports to try from " + first.Name + " on. Each rank of a host needs one.",
	}}
}

var (
	portsV4, portsV6 = newPortRange("v4"), newPortRange("v6")

	disableFamily = &param.Param{
		Name: "btl_tcp_disable_family", Type: param.Int, Default: "0", Level: param.UserDetail,
		Help: "4 to use no IPv4 address, or 6 to use no IPv6 address.", Check: checkFamily,
	}
)

func checkFamily(text string) error {
	if text != "0" && text != "4" && text != "6" {
		return errors.New("it must be 4, 6, or 0 to use both families")
	}
	return nil
}

func checkInterfaces(text string) error {
	for _, item := range param.List(text) {
		if _, err := netip.ParsePrefix(item); err != nil && strings.Contains(item, "/") {
			return fmt.Errorf("%q is neither an interface's name nor a prefix such as 10.1.0.0/16", item)
		}
	}
	return nil
}

// hostAddress is one address of one interface.
type hostAddress struct {
	name string
	netip.Prefix
}

func (a hostAddress) in(list []string) bool {
	return slices.ContainsFunc(list, func(item string) bool {
		prefix, err := netip.ParsePrefix(item)
		return item == a.name || err == nil && prefix.Contains(a.Addr())
	})
}

func ownAddresses(params *param.Registry, oneHost bool) ([]netip.Prefix, error) {
	all, err := hostAddresses()
	if err != nil {
		// Some sandboxes, and qemu-user across byte orders, cannot list interfaces.
		if !oneHost && params.Text(ifInclude) != "lo" {
			return nil, err
		}
		all = []hostAddress{{"lo", netip.MustParsePrefix("127.0.0.1/8")}}
	}
	return chooseAddresses(all, params, oneHost)
}

// chooseAddresses returns those to listen on. A job on one host needs one, and loopback keeps it
// off the network. For any other, loopback is the last resort.
func chooseAddresses(all []hostAddress, params *param.Registry, oneHost bool) ([]netip.Prefix, error) {
	include, exclude := param.List(params.Text(ifInclude)), param.List(params.Text(ifExclude))
	var loopback, others []netip.Prefix
	var seen []string
	for _, a := range all {
		seen = append(seen, a.name+" "+a.Addr().String())
		switch family := params.Int(disableFamily); {
		case a.in(exclude), len(include) > 0 && !a.in(include), family == 4 && a.Addr().Is4(), family == 6 && a.Addr().Is6():
		case a.Addr().IsLoopback():
			loopback = append(loopback, a.Prefix)
		default:
			others = append(others, a.Prefix)
		}
	}
	switch {
	case loopback == nil && others == nil:
		return nil, fmt.Errorf("%s and %s allow none of this host's addresses (%s)", ifInclude.Name, ifExclude.Name, strings.Join(seen, ", "))
	case oneHost || others == nil:
		return append(loopback, others...)[:1], nil
	}
	return others, nil
}

func hostAddresses() ([]hostAddress, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var all []hostAddress
	for _, device := range interfaces {
		addresses, err := device.Addrs()
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if err == nil && device.Flags&net.FlagUp != 0 && !prefix.Addr().IsLinkLocalUnicast() {
				all = append(all, hostAddress{device.Name, prefix})
			}
		}
	}
	return all, nil
}
