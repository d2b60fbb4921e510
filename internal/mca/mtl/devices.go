package mtl

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// Components look for their devices in sysfs, since loading a library takes longer than all the
// rest of a rank's start. They go by the driver, because udev may give a device any name.

// Device is a network card with a link that is up.
type Device struct {
	Name, Driver string
	CPUs         []int // those that are nearest to it
}

// Devices returns the cards of some drivers that this process can use. It fails only if there is
// none, and one with a link that is up cannot be opened, as in a container that was not given it.
func (env Env) Devices(drivers ...string) ([]Device, error) {
	root := cmp.Or(env.Root, "/")
	var devices []Device
	var refusal error
	for _, dir := range slices.Concat(glob(root, "sys/class/infiniband/*"), glob(root, "sys/class/cxi/*")) {
		link, _ := os.Readlink(filepath.Join(dir, "device/driver")) // a device in software has none
		d := Device{Name: filepath.Base(dir), Driver: filepath.Base(link)}
		if filepath.Base(filepath.Dir(dir)) == "cxi" {
			d.Driver = "cxi" // the class has one driver, whose name has changed between releases
		}
		if !slices.Contains(drivers, d.Driver) || !isUp(dir) {
			continue
		}
		file := filepath.Join(root, "dev", d.Name)
		if verbs := glob(dir, "device/infiniband_verbs/*"); len(verbs) > 0 {
			file = filepath.Join(root, "dev/infiniband", filepath.Base(verbs[0]))
		}
		if err := mayOpen(file); err != nil {
			refusal = UnusableError{fmt.Errorf("the device %s is up, but %s cannot be opened: %w", d.Name, file, err)}
			continue
		}
		d.CPUs, _ = hwtopo.ParseList(read(filepath.Join(dir, "device/local_cpulist"))) // with none, it is near to no rank
		devices = append(devices, d)
	}
	if len(devices) > 0 {
		return devices, nil
	}
	return nil, refusal
}

// isUp reports whether any port of a device is active. Slingshot's class lists no ports.
func isUp(dir string) bool {
	states := glob(dir, "ports/*/state")
	return len(states) == 0 || slices.ContainsFunc(states, func(file string) bool { return read(file) == "4: ACTIVE" })
}

func glob(dir, pattern string) []string {
	files, _ := filepath.Glob(filepath.Join(dir, pattern)) // the patterns are valid
	return files
}

// read returns "" for a file that is missing.
func read(file string) string {
	text, _ := os.ReadFile(file)
	return strings.TrimSpace(string(text))
}

// Nearest returns the device that is near to the most of a rank's processors. Ranks take turns among
// devices that are equally near: by their processors if they are bound to a part of the device's, and
// otherwise by localRank, their number on the host.
func Nearest(devices []Device, cpus []int, localRank int) Device {
	near := func(d Device) (n int) {
		for _, cpu := range cpus {
			if slices.Contains(d.CPUs, cpu) {
				n++
			}
		}
		return n
	}
	best := slices.MaxFunc(devices, func(a, b Device) int { return cmp.Compare(near(a), near(b)) })
	equals := slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return near(d) < near(best) })
	turn := localRank
	if n := near(best); n > 0 && n == len(cpus) && n < len(best.CPUs) {
		turn = slices.Index(best.CPUs, cpus[0]) / n
	}
	return equals[turn%len(equals)]
}
