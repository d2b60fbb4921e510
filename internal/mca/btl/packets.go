package btl

// Carrier is a Module whose packets take time to arrive. Every transport must be one unless a
// packet that it has taken is there for its receiver's next poll, or a slow link could pass for
// a deadlock.
type Carrier interface {
	// Packets returns how many it has taken, and how many it has delivered.
	Packets() (sent, received uint64)
}

// Tally makes a module that embeds it, and counts in it, a Carrier.
type Tally struct{ Taken, Delivered uint64 }

// Packets returns the counts.
func (t *Tally) Packets() (sent, received uint64) { return t.Taken, t.Delivered }

// Packets adds up the counts of the carriers.
func (s Set) Packets() (sent, received uint64) {
	for _, transport := range s {
		if c, ok := transport.Module.(Carrier); ok {
			taken, delivered := c.Packets()
			sent, received = sent+taken, received+delivered
		}
	}
	return sent, received
}
