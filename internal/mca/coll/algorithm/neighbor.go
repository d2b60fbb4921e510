package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// neighbors sends to every destination and receives from every source at once. It serves all the
// neighbour collectives. Several edges between two ranks match in their order.
func neighbors(p *coll.Schedule) {
	for i, peer := range p.Destinations {
		switch {
		case peer < 0:
		case p.Operation == coll.NeighborAllgather || p.Operation == coll.NeighborAllgatherv:
			p.Send(peer, p.Whole(coll.Send))
		default:
			p.Send(peer, p.Block(coll.Send, i))
		}
	}
	for i := range p.Sources {
		// What is sent down a dimension arrives from above, even where one rank lies both ways.
		if p.Cartesian {
			i ^= 1
		}
		if peer := p.Sources[i]; peer >= 0 {
			p.Recv(peer, p.Block(coll.Recv, i))
		}
	}
}
