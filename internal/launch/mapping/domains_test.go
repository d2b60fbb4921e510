package mapping

import (
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

func TestRanksHaveDomainsOnlyIfEachIsBoundWithinOne(t *testing.T) {
	host := Host{}
	for id := range 8 { // two packages, of which the second has two NUMA nodes
		var cpu hwtopo.CPU
		cpu[hwtopo.Thread], cpu[hwtopo.NUMA], cpu[hwtopo.Package] = id, max(id/2-1, 0), id/4
		host.CPUs = append(host.CPUs, cpu)
	}
	for _, c := range []struct {
		cpus [][]int
		want []int
	}{
		{[][]int{{0}, {4, 5}, {1, 3}, {7}}, []int{0, 1, 0, 2}},
		{[][]int{{0}, {3}}, nil},
		{[][]int{{0}, {4}, nil}, nil},
		{[][]int{{0}, {4}, {5, 6}}, nil},
	} {
		var l Layout
		for _, cpus := range c.cpus {
			l.Ranks = append(l.Ranks, Rank{CPUs: cpus})
		}
		if got := l.Domains([]Host{host}); !slices.Equal(got, c.want) {
			t.Errorf("ranks on %v have domains %v", c.cpus, got)
		}
	}
}
