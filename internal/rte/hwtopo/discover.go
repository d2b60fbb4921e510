package hwtopo

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Resource says which object of one level holds all of the calling thread's processors.
type Resource struct {
	Type  string // hwloc's name for the level
	Index int    // -1 if the processors lie in several objects
}

// Confinement returns a Resource for each level, widest first.
func Confinement() ([]Resource, error) {
	machine, err := Discover()
	if err != nil {
		return nil, err
	}
	return machine.CPUs.confinement(), nil
}

func (s Set) confinement() (resources []Resource) {
	for level := Package; level >= Thread; level-- {
		r := Resource{[...]string{"PU", "Core", "L3Cache", "NUMANode", "Package"}[level], s[0][level]}
		if len(s.Split(level)) > 1 {
			r.Index = -1
		}
		resources = append(resources, r)
	}
	return resources
}

// neighbours are the files, under a processor's folder, that list the processors in the same object.
var neighbours = map[Level]string{
	Core:    "topology/thread_siblings_list",
	Cache:   "cache/index3/shared_cpu_list",
	NUMA:    "node[0-9]*/cpulist",
	Package: "topology/core_siblings_list",
}

// describe reads one file for each object. Where sysfs has no file, each processor counts as a core,
// the host as one package, and each package as one NUMA node with one cache.
func describe(root fs.FS, ids []int) Machine {
	cpus := make(Set, len(ids))
	for _, level := range []Level{Thread, Core, Package, NUMA, Cache} {
		objectOf := map[int]int{}
		for i, id := range ids {
			if _, known := objectOf[id]; !known && level != Thread {
				list := readList(root, fmt.Sprintf("sys/devices/system/cpu/cpu%d/%s", id, neighbours[level]))
				for _, neighbour := range list {
					objectOf[neighbour] = list[0] // the same whichever processors are open to the caller
				}
			}
			object, known := objectOf[id]
			switch {
			case known:
				cpus[i][level] = object
			case level <= Core:
				cpus[i][level] = id
			default:
				cpus[i][level] = cpus[i][Package]
			}
		}
	}
	slices.SortStableFunc(cpus, func(a, b CPU) int {
		return cmp.Or(a[Package]-b[Package], a[NUMA]-b[NUMA], a[Cache]-b[Cache], a[Core]-b[Core])
	})
	return Machine{cpus, quota(root)}
}

func readList(root fs.FS, pattern string) []int {
	names, _ := fs.Glob(root, pattern) // the pattern is well formed
	if len(names) == 0 {
		return nil
	}
	list, _ := ParseList(read(root, names[0])) // none, if it is empty
	return list
}

// read returns a file's text, or "" where a container hides it.
func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(text))
}
