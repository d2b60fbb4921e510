package pml

// Traffic counts a rank's messages. A send counts when it starts, and a receive when it has its
// message. A module embeds it.
type Traffic struct{ Sent, Received Tally }

// Tally is some messages.
type Tally struct{ Messages, Bytes uint64 }

// Add counts a message.
func (t *Tally) Add(bytes int64) {
	t.Messages++
	t.Bytes += uint64(bytes)
}

// Counted is that of a Module.
func (t *Traffic) Counted() Traffic { return *t }

// Sum adds two counts.
func Sum(t, u Traffic) Traffic {
	return Traffic{
		Sent:     Tally{t.Sent.Messages + u.Sent.Messages, t.Sent.Bytes + u.Sent.Bytes},
		Received: Tally{t.Received.Messages + u.Received.Messages, t.Received.Bytes + u.Received.Bytes},
	}
}
