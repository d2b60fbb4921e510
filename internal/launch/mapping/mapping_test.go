package mapping

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// testHosts are a, b and c. Each has two packages of four cores, and a core n has threads 2n and 2n+1.
func testHosts() []Host {
	var cpus hwtopo.Set
	for id := range 16 {
		cpus = append(cpus, hwtopo.CPU{id, id / 2, id / 4, id / 8, id / 8})
	}
	machine := hwtopo.Machine{CPUs: cpus, Quota: 1000}
	return []Host{{"a", machine}, {"b", machine}, {"c", machine}}
}

// run maps what flags such as "hosts=a:4,b n=2 map=node" describe, with : between programs. It
// returns each rank's host and processors, or the error.
func run(t *testing.T, flags string) string {
	t.Helper()
	var policy Policy
	apps := []App{{Pool: &Pool{Allotments: []Allotment{{}}}}}
	for _, word := range strings.Fields(flags) {
		app := &apps[len(apps)-1]
		var err error
		switch name, value, _ := strings.Cut(word, "="); name {
		case ":":
			apps = append(apps, App{Pool: app.Pool})
		case "n":
			app.Ranks, err = Count(value, "ranks", MaxRanks)
		case "hosts", "loose", "pin":
			app.Pool, policy.Rankfile = &Pool{Strict: name == "hosts"}, name == "pin"
			for item := range strings.SplitSeq(value, "/") {
				allotment := Allotment{Host: int(item[0] - 'a')}
				if name == "pin" {
					allotment.Cores = item[2:]
				} else {
					_, _ = fmt.Sscanf(item[1:], ":%d:%d", &allotment.Slots, &allotment.MaxSlots) // both are optional
				}
				app.Pool.Allotments = append(app.Pool.Allotments, allotment)
			}
		case "map":
			err = policy.MapBy(value)
		case "turns":
			policy.InTurns = true
		case "each":
			policy.PerHost, err = Count(value, "ranks", MaxLocal)
		case "rank":
			err = policy.RankBy(value)
		case "bind":
			err = policy.BindTo(value)
		}
		if err != nil {
			return err.Error()
		}
	}
	layout, err := Map(testHosts(), apps, policy)
	if err != nil {
		return err.Error()
	}
	var ranks []string
	for _, r := range layout.Ranks {
		ranks = append(ranks, string(rune('a'+r.Host))+hwtopo.FormatList(r.CPUs))
	}
	for host, oversubscribed := range layout.Oversubscribed {
		if oversubscribed {
			ranks = append(ranks, "oversubscribed:"+string(rune('a'+host)))
		}
	}
	return strings.Join(ranks, " ")
}

func check(t *testing.T, table map[string]string) {
	t.Helper()
	for flags, want := range table {
		if got := run(t, flags); got != want {
			t.Errorf("%s\n got %s\nwant %s", flags, got, want)
		}
	}
}

func TestRanksGoToHosts(t *testing.T) {
	check(t, map[string]string{
		"bind=none":                                          "a a a a a a a a",
		"bind=none map=hwthread":                             "a a a a a a a a a a a a a a a a",
		"bind=none hosts=a:2/b:1":                            "a a b",
		"bind=none hosts=b:1/a:1/b:1":                        "b b a",
		"bind=none hosts=a:0:3/b:1":                          "a a a b",
		"bind=none hosts=a:4/b:4 n=6":                        "a a a a b b",
		"bind=none hosts=a:4/b:4 n=6 map=node":               "a b a b a b",
		"bind=none hosts=a:1/b:3/c:2 map=node":               "a b c b c b",
		"bind=none hosts=a:4/b:4 n=6 map=node rank=slot":     "a a a b b b",
		"bind=none hosts=a:4/b:4 n=6 rank=node":              "a b a b a a",
		"bind=none loose=a:1/b:1 n=5":                        "a a a b b",
		"bind=none hosts=a:1:2/b:1 n=6 map=:oversubscribe":   "a a b b b b",
		"bind=none hosts=a:2/b:2 map=slot:nolocal":           "b b",
		"bind=none hosts=b/a/a/c map=seq":                    "b a a c",
		"bind=none hosts=a:4/b:4 map=ppr:3:node n=4":         "a a a b",
		"bind=none loose=a:1/b:1 map=ppr:2:node":             "a a b b",
		"bind=none hosts=a:2/b:2 n=1 : n=2":                  "a a b",
		"bind=none hosts=b:1 n=1 : hosts=c:2 n=2":            "b c c",
		"bind=none hosts=b/a/c map=seq n=1 : n=2":            "b a c",
		"bind=none hosts=a:4/b:4 map=ppr:2:node n=1 : n=2":   "a a b",
		"bind=none hosts=a:4/b:4 map=slot:span,nolocal n=2 ": "b b",
	})
}

// Those with a binding agree with what Open MPI 5 displays for the same layout.
func TestRanksGoToObjects(t *testing.T) {
	const six = "hosts=a:4/b:4 n=6 bind=core "
	check(t, map[string]string{
		six + "map=package":                           "a0-1 a2-3 a8-9 a10-11 b0-1 b8-9",
		six + "map=Socket:SPAN":                       "a0-1 a8-9 b0-1 b8-9 a2-3 a10-11",
		six + "map=package rank=slot":                 "a0-1 a8-9 a2-3 a10-11 b0-1 b8-9",
		"hosts=a:4/b:4 map=ppr:2:package bind=core":   "a0-1 a2-3 a8-9 a10-11 b0-1 b2-3 b8-9 b10-11",
		"n=3 map=slot:pe=2":                           "a0-3 a4-7 a8-11",
		"map=slot:PE=3":                               "a0-5 a6-11",
		"n=2 map=numa:pe=3":                           "a0-5 a8-13",
		"n=3 map=l3cache":                             "a0-3 a4-7 a8-11",
		"n=3 map=package":                             "a0-3 a4-7 a8-15",
		"n=3 map=slot:hwtcpus:pe=3":                   "a0-2 a3-5 a6-8",
		"n=3 map=hwthread bind=hwthread":              "a0 a1 a2",
		"n=9 bind=hwthread":                           "a0 a2 a4 a6 a8 a10 a12 a14 a1",
		"n=5 bind=package:overload-allowed":           "a0-7 a0-7 a0-7 a8-15 a8-15",
		"n=2 bind=socket":                             "a0-7 a8-15",
		"n=2 bind=socket map=core":                    "a0-7 a0-7",
		"n=2 map=pe-list=1,6-7 bind=core":             "a2-3 a12-13",
		"n=3 map=pe-list=1":                           "a2-3 a2-3 a2-3 oversubscribed:a",
		"pin=b=1:0-2/a=0,7/a=0:*/b=0:1;1:1":           "b8-13 a0-1,14-15 a0-7 b2-3,10-11",
		"pin=a=3/a=3/a=3":                             "a6-7 a6-7 a6-7 oversubscribed:a",
		"n=3 map=slot:pe=3:oversubscribe":             "a0-5 a6-11 a0-1,12-15",
		"loose=a:1/b:1 n=1 : n=1 : loose=a:1 n=1":     "a0-7 b a8-15",
		"hosts=a:2 map=package n=1 : n=1 bind=core  ": "a0-1 a8-9",
	})
}

func TestHydrasPlacement(t *testing.T) {
	check(t, map[string]string{
		"bind=none turns hosts=a/b n=5":            "a b a b a",
		"bind=none turns hosts=a:2/b:1 n=7":        "a a b a a b a",
		"bind=none turns hosts=a:1/b:1 each=2 n=5": "a a b b a",
		"bind=none turns hosts=a:1/b:1 each=2":     "a a b b",
		"bind=none turns hosts=a:1:1/b:1 n=4":      "a b b b",
		"bind=none turns hosts=a:1:1/b:1:1 n=3":    "3 ranks are too many for the hosts, which have room for 2",
		"bind=none turns hosts=a:2/b:2 n=1 : n=2":  "a a b",
		"hosts=a/b each=2 map=package bind=core":   "a0-1 a8-9 b0-1 b8-9",
		"n=2 bind=core:2":                          "a0-3 a4-7",
		"n=2 bind=hwthread:3":                      "a0-2 a3-5",
		"n=3 bind=core map=core:2":                 "a0-1 a4-5 a8-9",
		"n=3 bind=rr":                              "a0 a1 a2",
		"n=3 bind=user:0+2,5-7":                    "a0,2 a5-7 a0,2",
		"n=1 bind=user:16":                         "--bind-to: on a the job has processors 0-15, and not 16",
		"map=pe-list=6,1,3:ordered":                "a12-13 a2-3 a6-7",
		"n=9 map=:NOOVERSUB":                       "9 ranks are too many for the hosts, which have room for 8; give them more slots, or add --oversubscribe",
	})
}

func TestDefaultBindingLeavesNoCoreIdle(t *testing.T) {
	check(t, map[string]string{
		"n=1":          "a",
		"n=2":          "a0-7 a8-15",
		"n=3 map=core": "a0-3 a4-9 a10-15",
		"n=9":          "a a a a a a a a a",
		"n=17":         "a a a a a a a a a a a a a a a a a oversubscribed:a",
	})
}

func TestImpossibleMapsSayWhy(t *testing.T) {
	check(t, map[string]string{
		"hosts=a:2/b:1 n=4":                   "4 ranks are too many for the hosts, which have room for 3; give them more slots, or add --oversubscribe",
		"hosts=a:1:2 n=3 map=:oversubscribe":  "3 ranks are too many for the hosts, which have room for 2",
		"n=16777216":                          "16777216 ranks are too many for the hosts, which have room for 16384",
		"n=16384 : loose=a n=1":               "a would have more than the 16384 ranks that a host can",
		"hosts=a:2 map=ppr:3:node":            "3 ranks are too many for a, which has 2 slots; give them more slots, or add --oversubscribe",
		"n=5 map=ppr:2:package":               "5 ranks do not fit 2 to each package, which has room for 4",
		"n=3 map=package:pe=3":                "2 ranks with pe=3 need 6 cores, and a package of a has 4",
		"map=node:nolocal":                    "nolocal leaves no host to run on",
		"hosts=a/b map=seq n=3":               "3 ranks need a line or an entry each, and there are 2",
		"pin=b=2:0":                           "rank 0 cannot have slot=2:0 on b: there is no package 2, only 0 to 1",
		"map=pe-list=8":                       "--cpu-list: on a there is no core 8, only 0 to 7",
		"map=shelf":                           `"shelf" is not slot, hwthread, core, l3cache, numa, package, node, seq or ppr:N:OBJECT`,
		"map=ppr:2":                           `"ppr:2" is not ppr:N:OBJECT, such as ppr:2:node`,
		"map=core:pe=0":                       `"0" is not a number of cores from 1 to 16384`,
		"map=core:fast":                       `"fast" is not pe=N, span, oversubscribe, nolocal or hwtcpus`,
		"rank=luck":                           `"luck" is not slot, node, fill or span`,
		"bind=core:tight":                     `"tight" is not overload-allowed, no-overload or if-supported`,
		"hosts=a:1 n=1 : n=1 map=ppr:1:node ": "1 ranks do not fit 1 to each node, which has room for 0",
	})
}

func TestEveryPolicyKeepsToTheSlotsAndSharesNoCore(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	one := func(words ...string) string { return words[random.IntN(len(words))] }
	for range 2000 {
		var policy Policy
		mapBy, rankBy := one("slot", "node", "package", "l3cache:span", "numa"), one("slot", "node", "fill", "span")
		if policy.MapBy(mapBy) != nil || policy.RankBy(rankBy) != nil || random.IntN(2) == 0 && policy.BindTo("core") != nil {
			t.Fatal("a valid policy was refused")
		}
		pool, slots := &Pool{Strict: true}, 0
		for host := range 3 {
			pool.Allotments = append(pool.Allotments, Allotment{Host: host, Slots: 1 + random.IntN(8)})
			slots += pool.Allotments[host].Slots
		}
		ranks := 1 + random.IntN(slots)
		layout, err := Map(testHosts(), []App{{ranks, pool}}, policy)
		if err != nil || len(layout.Ranks) != ranks {
			t.Fatalf("%d ranks by %s on %v: got %d, %v", ranks, mapBy, pool, len(layout.Ranks), err)
		}
		taken, used := map[[2]int]bool{}, [3]int{}
		for _, r := range layout.Ranks {
			if used[r.Host]++; used[r.Host] > pool.Allotments[r.Host].Slots {
				t.Fatalf("%d ranks by %s overfill %v: %v", ranks, mapBy, pool, layout.Ranks)
			}
			for _, id := range r.CPUs {
				if taken[[2]int{r.Host, id}] {
					t.Fatalf("%d ranks by %s on %v share a processor: %v", ranks, mapBy, pool, layout.Ranks)
				}
				taken[[2]int{r.Host, id}] = true
			}
		}
	}
}

func FuzzPoliciesMapOrFail(f *testing.F) {
	f.Add("ppr:2:socket:pe=2", "core:span", "hwthread", uint8(3))
	f.Add("pe-list=0,0,3:span", "node", "none", uint8(0))
	f.Add("seq:nolocal", "fill", "numa", uint8(2))
	f.Fuzz(func(t *testing.T, mapBy, rankBy, bindTo string, ranks uint8) {
		var policy Policy
		if policy.MapBy(mapBy) != nil {
			return
		}
		_, _ = policy.RankBy(rankBy), policy.BindTo(bindTo) // a refused one leaves the default
		layout, err := Map(testHosts(), []App{{int(ranks), &Pool{Allotments: []Allotment{{Host: 1}, {Host: 0, Slots: 3}}}}}, policy)
		if err == nil && (len(layout.Ranks) == 0 || ranks != 0 && len(layout.Ranks) != int(ranks)) {
			t.Errorf("asked for %d ranks, got %d", ranks, len(layout.Ranks))
		}
	})
}

func TestAJobThatItsHostsCoresMakeTooLargeIsRefused(t *testing.T) {
	var policy Policy
	if err := policy.MapBy("ppr:2048:core"); err != nil {
		t.Fatal(err)
	}
	hosts, pool := slices.Repeat(testHosts()[:1], MaxRanks/MaxLocal+1), &Pool{}
	for host := range hosts {
		pool.Allotments = append(pool.Allotments, Allotment{Host: host})
	}
	if _, err := Map(hosts, []App{{Pool: pool}}, policy); !errors.Is(err, ErrTooManyRanks) {
		t.Errorf("the error is %v", err)
	}
}
