package ulfm

// A revocation spreads over a binomial graph: each rank that hears of it tells those 1, 2, 4 and so on
// places after it, so it takes logarithmic time. In place of a rank that is gone it tells the next one, also
// if it learns of that later. The survivors thus always form a ring, and if one hears, all do.

// Revoke revokes the communicator on this rank, and in time on all.
func (s *State) Revoke() {
	if s.revoked {
		return
	}
	closes := s.freed && !s.active
	s.activate()
	s.keepAnswering() // for the peers' sends that are being withdrawn
	s.revoked, s.told = true, map[int]bool{}
	s.spreadRevocation()
	s.owner.Revoke()
	if closes {
		s.close()
	}
}

func (s *State) spreadRevocation() {
	size, self := s.comm.Peers.Size(), s.comm.Rank
	for distance := 1; s.revoked && distance < size; distance *= 2 {
		rank := (self + distance) % size
		for s.gone[rank] {
			rank = (rank + 1) % size
		}
		if rank != self && !s.told[rank] {
			s.told[rank] = true
			s.send(rank, revocation, 0, nil)
		}
	}
}
