package doctor

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
)

func hostname() string {
	name, _ := os.Hostname() // the lines are of use without it
	return name
}

func kernel() string {
	var system unix.Utsname
	_ = unix.Uname(&system) // it fails only for a bad address
	return "Linux " + unix.ByteSliceToString(system.Release[:]) + " on " + unix.ByteSliceToString(system.Machine[:])
}

func lockedMemory() string {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return "no limit on locked memory"
	}
	return fmt.Sprintf("locked memory limited to %d KiB", limit.Cur>>10)
}

// devices returns a line for each network interface that is up, each port of an RDMA device, each
// Slingshot card and each NVIDIA GPU.
func devices(root fs.FS) []string {
	glob := func(pattern string) []string {
		matches, _ := fs.Glob(root, pattern) // the patterns are valid
		return matches
	}
	lines := interfaces(root)
	ports := glob("sys/class/infiniband/*/ports/*")
	for _, port := range ports {
		device := path.Dir(path.Dir(port))
		_, state, _ := strings.Cut(read(root, port, "state"), " ") // as in "4: ACTIVE"
		lines = append(lines, list(fmt.Sprintf("RDMA port %s:%s", path.Base(device), path.Base(port)),
			driver(root, device), read(root, port, "link_layer"), state, read(root, port, "rate")))
	}
	switch {
	case len(ports) == 0:
		lines = append(lines, "no RDMA device")
	case len(glob("dev/infiniband/uverbs*")) == 0:
		lines = append(lines, "the RDMA devices cannot be opened, since /dev/infiniband has none; a container must be given them")
	}
	for _, card := range glob("sys/class/cxi/*") {
		lines = append(lines, list("Slingshot card "+path.Base(card), driver(root, card)))
	}
	for _, gpu := range glob("proc/driver/nvidia/gpus/*") {
		model, _, _ := strings.Cut(strings.TrimPrefix(read(root, gpu, "information"), "Model:"), "\n")
		lines = append(lines, list("GPU "+path.Base(gpu), strings.TrimSpace(model)))
	}
	return lines
}

func interfaces(root fs.FS) (lines []string) {
	all, err := net.Interfaces()
	if err != nil {
		return []string{"cannot list the interfaces: " + err.Error()}
	}
	for _, device := range all {
		addresses, _ := device.Addrs() // one that has just gone has none
		if device.Flags&net.FlagUp == 0 || device.Flags&net.FlagLoopback != 0 || len(addresses) == 0 {
			continue
		}
		folder := path.Join("sys/class/net", device.Name)
		facts := []string{driver(root, folder), fmt.Sprint("MTU ", device.MTU)}
		if speed := read(root, folder, "speed"); speed != "" && speed != "-1" {
			facts = append(facts, speed+" Mb/s")
		}
		if device.Flags&net.FlagRunning == 0 {
			facts = append(facts, "no link")
		}
		for _, address := range addresses {
			facts = append(facts, address.String())
		}
		lines = append(lines, list("interface "+device.Name, facts...))
	}
	return lines
}

// read returns "" for what a device does not say.
func read(root fs.FS, folder, name string) string {
	text, _ := fs.ReadFile(root, path.Join(folder, name))
	return strings.TrimSpace(string(text))
}

func driver(root fs.FS, device string) string {
	link, err := fs.ReadLink(root, path.Join(device, "device/driver"))
	if err != nil {
		return ""
	}
	return "driver " + path.Base(link)
}

// list returns a subject and those of its facts that are known.
func list(subject string, facts ...string) string {
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	return subject + ": " + cmp.Or(strings.Join(facts, ", "), "present")
}

// declines returns the reason of each component that cannot run on this host.
func declines(params *param.Registry) (lines []string) {
	for _, framework := range params.Frameworks {
		for _, c := range framework.Components {
			if c.Check == nil || !slices.Contains([]string{"pml", "mtl", "btl", "accelerator"}, framework.Name) || !params.Allows(framework.Name, c.Name) {
				continue
			}
			if err := c.Check(params); err != nil {
				lines = append(lines, fmt.Sprintf("%s %s declines: %v", framework.Name, c.Name, err))
			}
		}
	}
	return lines
}

// settings returns the parameters that have been set, but for the frameworks in which Main and mpirun set some themselves.
func settings(params *param.Registry) (lines []string) {
	for _, entry := range params.Entries() {
		if value := params.Value(entry.Param); value.Source.Origin != param.FromDefault && entry.Framework != "rmaps" && entry.Framework != "mca" {
			lines = append(lines, fmt.Sprintf("parameter %s=%s (%v)", entry.Name, value.Text, value.Source))
		}
	}
	return lines
}
