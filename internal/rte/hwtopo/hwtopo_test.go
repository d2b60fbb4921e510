package hwtopo

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text + "\n")} }

func objects(s Set, level Level) string {
	var lists []string
	for _, object := range s.Split(level) {
		lists = append(lists, FormatList(object.IDs()))
	}
	return strings.Join(lists, " ")
}

// The host numbers its processors across the two packages first, and its second threads last.
func TestLayoutFollowsTheHardwareAndNotTheNumbering(t *testing.T) {
	root := fstest.MapFS{}
	for id := range 8 {
		folder, inPackage := fmt.Sprintf("sys/devices/system/cpu/cpu%d/", id), []string{"0,2,4,6", "1,3,5,7"}[id%2]
		root[folder+"topology/thread_siblings_list"] = file(fmt.Sprintf("%d,%d", id%4, id%4+4))
		root[folder+"topology/core_siblings_list"] = file(inPackage)
		root[folder+"node0/cpulist"] = file("0-7")
	}
	all, some := describe(root, []int{0, 1, 2, 3, 4, 5, 6, 7}).CPUs, describe(root, []int{1, 2, 3, 7}).CPUs
	hidden := describe(fstest.MapFS{}, []int{3, 4}).CPUs
	for _, c := range []struct {
		cpus  Set
		level Level
		want  string
	}{
		{all, Thread, "0 4 2 6 1 5 3 7"}, {all, Core, "0,4 2,6 1,5 3,7"}, {all, Cache, "0,2,4,6 1,3,5,7"},
		{all, NUMA, "0-7"}, {all, Package, "0,2,4,6 1,3,5,7"}, {all, Host, "0-7"},
		{some, Core, "2 1 3,7"}, {some, Package, "2 1,3,7"},
		{hidden, Core, "3 4"}, {hidden, NUMA, "3-4"}, {hidden, Package, "3-4"},
	} {
		if got := objects(c.cpus, c.level); got != c.want {
			t.Errorf("%v by %v: got %s, want %s", c.cpus.IDs(), c.level, got, c.want)
		}
	}
}

func TestConfinementNamesAnObjectAlikeFromEachOfItsProcessors(t *testing.T) {
	root := fstest.MapFS{}
	for _, id := range []string{"4", "5"} {
		root["sys/devices/system/cpu/cpu"+id+"/topology/core_siblings_list"] = file("2-5")
	}
	for want, ids := range map[string][]int{
		"[{Package 2} {NUMANode 2} {L3Cache 2} {Core 5} {PU 5}]":   {5},
		"[{Package 2} {NUMANode 2} {L3Cache 2} {Core -1} {PU -1}]": {4, 5},
	} {
		if got := fmt.Sprint(describe(root, ids).CPUs.confinement()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestQuotaIsTheTightestAboveTheProcess(t *testing.T) {
	for want, root := range map[int]fstest.MapFS{
		math.MaxInt32: {"proc/self/cgroup": file("0::/"), "sys/fs/cgroup/cpu.max": file("max 100000")},
		2: {
			"proc/self/cgroup":          file("0::/a/b"),
			"sys/fs/cgroup/a/cpu.max":   file("150000 100000"),
			"sys/fs/cgroup/a/b/cpu.max": file("800000 100000"),
		},
		3: {
			"proc/self/cgroup":                            file("4:cpuset:/\n3:cpu,cpuacct:/hidden"),
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  file("300000"),
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": file("100000"),
		},
	} {
		if got := quota(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestDiscoverSeesWhatBindLeaves(t *testing.T) {
	runtime.LockOSThread() // the thread ends with the test
	before, err := Discover()
	if err != nil {
		t.Fatal(err)
	}
	last := before.CPUs[len(before.CPUs)-1:].IDs()
	if err := Bind(last); err != nil {
		t.Fatal(err)
	}
	if after, err := Discover(); err != nil || !slices.Equal(after.CPUs.IDs(), last) {
		t.Errorf("bound to %v, found %v, %v", last, after.CPUs.IDs(), err)
	}
}

func FuzzListsReadBackAsWritten(f *testing.F) {
	for _, seed := range []string{"0", "0-3,8", "3,1,2", "2-1", "0-65535", "", "1,,2", "-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, err := ParseList(text)
		if err != nil {
			return
		}
		if again, err := ParseList(FormatList(list)); err != nil || !slices.Equal(list, again) || len(list) > MaxCPUs {
			t.Errorf("%q gave %v and then %v, %v", text, list, again, err)
		}
	})
}

func TestTheTightestGroupLimitsMemory(t *testing.T) {
	for want, root := range map[int64]fstest.MapFS{
		math.MaxInt64: {"proc/self/cgroup": file("0::/"), "sys/fs/cgroup/memory.max": file("max")},
		1000: {
			"proc/self/cgroup":             file("0::/a/b"),
			"sys/fs/cgroup/a/memory.max":   file("1000"),
			"sys/fs/cgroup/a/b/memory.max": file("5000"),
		},
		3000: {"proc/self/cgroup": file("4:memory:/job"), "sys/fs/cgroup/memory/job/memory.limit_in_bytes": file("3000")},
	} {
		if got := memoryLimit(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
