package launch

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

func TestSpawnedRanksOverfillNoHostWhileAnotherIsEmptier(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var u universe
		for i := range 1 + random.IntN(5) {
			u.Hosts = append(u.Hosts, universeHost{Host: daemon.Host{Name: strconv.Itoa(i)}, Free: random.IntN(6) - 1})
		}
		before, ranks := slices.Clone(u.Hosts), 1+random.IntN(20)
		hosts, free := u.allocate([]ports.App{{Ranks: 3, Hosts: "own"}, {Ranks: ranks}})
		most := slices.MaxFunc(u.Hosts, func(a, b universeHost) int { return a.Free - b.Free }).Free
		for _, entry := range hosts[1] {
			ranks -= entry.Slots
			if at, _ := strconv.Atoi(entry.Name); u.Hosts[at].Free < min(0, most-1) {
				t.Fatalf("from %v it left %v", before, u.Hosts)
			}
		}
		free()
		if ranks != 0 || hosts[0] != nil || !slices.Equal(u.Hosts, before) {
			t.Fatalf("from %v it allocated %v, and took back to %v", before, hosts, u.Hosts)
		}
	}
}
