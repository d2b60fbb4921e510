package pmi

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPlacementAgreesWithItsList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var hosts []int
		for range 1 + random.IntN(6) {
			hosts = append(hosts, slices.Repeat([]int{random.IntN(4)}, 1+random.IntN(3))...)
		}
		hosts = slices.Repeat(hosts, 3)[:1+random.IntN(3*len(hosts))]
		job := Job{Size: len(hosts), Placement: Place(hosts)}
		for rank, want := range hosts {
			if got := job.HostOf(rank); got != want {
				t.Fatalf("%v became %v, with rank %d on host %d", hosts, job.Placement, rank, got)
			}
			ranks := job.RanksOn(want)
			if !slices.Contains(ranks, rank) || !slices.IsSorted(ranks) || slices.ContainsFunc(ranks, func(r int) bool { return hosts[r] != want }) {
				t.Fatalf("in %v, host %d has the ranks %v", hosts, want, ranks)
			}
		}
		if want := slices.Min(hosts) == slices.Max(hosts); job.OneHost() != want {
			t.Fatalf("OneHost of %v is not %v", hosts, want)
		}
	}
}

func TestRegularPlacementsTakeOneBlock(t *testing.T) {
	for name, hostOf := range map[string]func(int) int{
		"by slot": func(rank int) int { return rank / 96 },
		"by node": func(rank int) int { return rank % 7813 },
		"in twos": func(rank int) int { return rank / 2 % 1000 },
	} {
		hosts := make([]int, 1_000_000)
		for rank := range hosts {
			hosts[rank] = hostOf(rank)
		}
		if p := Place(hosts); len(p) != 1 || p.HostOf(999_999) != hostOf(999_999) {
			t.Errorf("%s: %d blocks, with the last rank on host %d", name, len(p), p.HostOf(999_999))
		}
	}
}
