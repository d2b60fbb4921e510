package launch

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/covey-mpi/covey/internal/rte/ports"
)

func TestSpawnedRanksOverfillNoHostWhileAnotherIsEmptier(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var u universe
		for i := range 1 + random.IntN(5) {
			u.Rooms = append(u.Rooms, room{Name: strconv.Itoa(i), Free: random.IntN(6) - 1})
		}
		before, ranks := slices.Clone(u.Rooms), 1+random.IntN(20)
		hosts, giveBack := u.deal([]ports.App{{Ranks: 3, Hosts: "own"}, {Ranks: ranks}})
		most := slices.MaxFunc(u.Rooms, func(a, b room) int { return a.Free - b.Free }).Free
		for _, entry := range hosts[1] {
			ranks -= entry.Slots
			if at, _ := strconv.Atoi(entry.Name); u.Rooms[at].Free < min(0, most-1) {
				t.Fatalf("from %v it left %v", before, u.Rooms)
			}
		}
		if giveBack(); ranks != 0 || hosts[0] != nil || !slices.Equal(u.Rooms, before) {
			t.Fatalf("from %v it dealt %v, and took back to %v", before, hosts, u.Rooms)
		}
	}
}
