//go:build linux && !portable

package hwtopo

import (
	"os"

	"golang.org/x/sys/unix"
)

// Discover reads the calling thread's affinity and the kernel's description of the host.
func Discover() (Machine, error) {
	allowed := unix.NewCPUSet(MaxCPUs)
	if err := unix.SchedGetaffinityDynamic(0, allowed); err != nil {
		return Machine{}, os.NewSyscallError("sched_getaffinity", err)
	}
	var ids []int
	for id, count := 0, allowed.Count(); len(ids) < count; id++ {
		if allowed.IsSet(id) {
			ids = append(ids, id)
		}
	}
	return describe(os.DirFS("/"), ids), nil
}

// Bind confines the calling thread, and the processes that it starts, to some processors.
func Bind(ids []int) error {
	set := unix.NewCPUSet(MaxCPUs)
	for _, id := range ids {
		set.Set(id)
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinityDynamic(0, set))
}

func physicalMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only on a bad address
	return int64(info.Totalram) * int64(info.Unit)
}
