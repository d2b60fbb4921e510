package core

import "reflect"

// HasCollectiveState lets tests see whether the coll framework has allocated anything for c.
func (c *Comm) HasCollectiveState() bool {
	state := reflect.ValueOf(&c.coll).Elem()
	return !state.FieldByName("cache").IsZero() || !state.FieldByName("persistent").IsZero()
}

// HasMailboxes reports whether a series of calls on c has got mailboxes.
func (c *Comm) HasMailboxes() bool {
	return reflect.ValueOf(&c.coll).Elem().FieldByName("mailboxes").Len() > 0
}

// ParticipantsIn says where some ranks of a job are.
var ParticipantsIn = participantsIn

// Memberships returns how many groups of other jobs the rank is connected to.
func (in *Instance) Memberships() int {
	in.engine.Lock()
	defer in.engine.Unlock()
	return len(in.memberships.list)
}
