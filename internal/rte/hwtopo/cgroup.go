package hwtopo

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"
)

// eachGroup visits the folders of a controller, from this process's control group up to the root.
// Unified tells version 2 of the interface from version 1.
func eachGroup(root fs.FS, controller string, visit func(folder string, unified bool)) {
	for line := range strings.Lines(read(root, "proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		unified := controllers == ""
		if !unified && !strings.Contains(","+controllers+",", ","+controller+",") {
			continue
		}
		for group = path.Clean("/" + group); ; group = path.Dir(group) {
			visit(path.Join("sys/fs/cgroup", controllers, group), unified)
			if group == "/" {
				break
			}
		}
	}
}

// quota returns how many processors' worth of time the control groups allow.
func quota(root fs.FS) int {
	limit := math.MaxInt32
	eachGroup(root, "cpu", func(folder string, unified bool) {
		text := read(root, folder+"/cpu.max")
		if !unified {
			text = read(root, folder+"/cpu.cfs_quota_us") + " " + read(root, folder+"/cpu.cfs_period_us")
		}
		var allowed, period int
		if _, err := fmt.Sscan(text, &allowed, &period); err == nil && allowed > 0 && period > 0 {
			limit = min(limit, (allowed+period-1)/period)
		}
	})
	return limit
}

// Memory returns the bytes of memory that the host has, or that the control groups allow if that is less.
func Memory() int64 {
	return min(physicalMemory(), memoryLimit(os.DirFS("/")))
}

func memoryLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	eachGroup(root, "memory", func(folder string, unified bool) {
		name := "/memory.max"
		if !unified {
			name = "/memory.limit_in_bytes"
		}
		if allowed, err := strconv.ParseInt(read(root, folder+name), 10, 64); err == nil {
			limit = min(limit, allowed)
		}
	})
	return limit
}
