// Package hwtopo reports the processors that a process may use, and how they are laid out. It is
// part of the base and imports no other part of Covey.
package hwtopo

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Level is a kind of object that holds processors.
type Level int

// The levels.
const (
	Thread Level = iota
	Core
	Cache // the third level
	NUMA
	Package
	Host
)

func (l Level) String() string {
	return [...]string{"hwthread", "core", "l3cache", "numa", "package", "node"}[l]
}

// CPU is a hardware thread: for each level, a number that identifies the object that it lies in.
// At level Thread that is the kernel's number for it.
type CPU [Host + 1]int

// Set is some processors of a host, with those of one package, and of one core, side by side.
type Set []CPU

// Split returns the objects of a level, in order.
func (s Set) Split(level Level) []Set {
	var objects []Set
	index := map[int]int{}
	for _, cpu := range s {
		if _, ok := index[cpu[level]]; !ok {
			index[cpu[level]] = len(objects)
			objects = append(objects, nil)
		}
		i := index[cpu[level]]
		objects[i] = append(objects[i], cpu)
	}
	return objects
}

// Around returns the processors that share an object of a level with cpu.
func (s Set) Around(cpu CPU, level Level) Set {
	return slices.DeleteFunc(slices.Clone(s), func(other CPU) bool { return other[level] != cpu[level] })
}

// IDs returns the kernel's numbers for the processors, in ascending order.
func (s Set) IDs() []int {
	var ids []int
	for _, cpu := range s {
		ids = append(ids, cpu[Thread])
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Machine is the part of a host that this process may use.
type Machine struct {
	CPUs Set
	// Quota is how many processors' worth of time the control group allows, rounded up.
	Quota int
}

// MaxCPUs is more processors than Linux supports.
const MaxCPUs = 1 << 14

// ParseList reads numbers and ranges such as 0-3,8.
func ParseList(text string) ([]int, error) {
	var list []int
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 16)
		last, err2 := strconv.ParseUint(to, 10, 16)
		if err1 != nil || err2 != nil || first > last || len(list)+int(last-first) >= MaxCPUs {
			return nil, fmt.Errorf("%.40q is not a list of processors such as 0-3,8", text)
		}
		for n := first; n <= last; n++ {
			list = append(list, int(n))
		}
	}
	return list, nil
}

// FormatList writes numbers as ParseList reads them.
func FormatList(list []int) string {
	var items []string
	for start, end := 0, 0; start < len(list); start = end {
		for end < len(list) && list[end]-list[start] == end-start {
			end++
		}
		item := strconv.Itoa(list[start])
		if end-start > 1 {
			item += "-" + strconv.Itoa(list[end-1])
		}
		items = append(items, item)
	}
	return strings.Join(items, ",")
}
