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
