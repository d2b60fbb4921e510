package core

import (
	"bytes"
	"container/list"
	"fmt"
	"strconv"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// bootstrap carries messages between processes that have no context for the purpose yet: those that
// build a communicator from a group, and the two ends of a partitioned transfer.
//
// A bootstrap message is a quoted key, a newline and a body. It matches by its sender and its whole
// key, never by a hash, so calls that differ in a tag or a string tag cannot cross. Messages with one
// sender and key keep their order.
//
// All methods of bootstrap and inbox need the rank's lock.
type bootstrap struct {
	comm    *Comm // it has the same context in every process of every job
	inboxes map[pmi.Proc]*inbox
}

// inbox matches the bootstrap messages of one sender. No key is among both its unexpected messages
// and its posted receives. It has one receive of the pml in flight while posted is not empty.
type inbox struct {
	bootstrap   *bootstrap
	from        pmi.Proc
	unexpected  keyedQueues[[]byte] // the bodies
	posted      list.List           // of bootstrapReceive, oldest first
	postedByKey keyedQueues[*list.Element]
	receiving   bool
	buffer      []byte // of the receive in flight
}

// keyedQueues has a queue for each quoted key. None is empty.
type keyedQueues[T any] map[string][]T

func (q keyedQueues[T]) push(key string, value T) { q[key] = append(q[key], value) }

func (q keyedQueues[T]) pop(key string) T {
	values := q[key]
	if len(values) == 1 {
		delete(q, key)
	} else {
		q[key] = values[1:]
	}
	return values[0]
}

type bootstrapReceive struct {
	key      string // quoted
	owner    *Comm  // whose revocation ends it; all with one key have the same
	callback func(body []byte, err error)
}

// keyFunc gives the key of a call's bootstrap messages to each receiver.
type keyFunc func(receiver pmi.Proc) string

// keys returns the keys of a call on c. The receiver's context tells them from those of calls on
// other communicators.
func (c *Comm) keys(purpose string, tag int) keyFunc {
	return func(receiver pmi.Proc) string {
		context := c.p.Context
		if receiver != c.instance.Proc() {
			context = c.p.ContextOf(c.p.Peers.Rank(receiver))
		}
		return fmt.Sprintf("%s %d %d", purpose, context, tag)
	}
}

// stringTagKeys returns the keys of a call that has a string tag and no communicator.
func stringTagKeys(purpose, tag string) keyFunc {
	return func(pmi.Proc) string { return purpose + " " + tag }
}

// send never waits. Its failure shows when the peer's answer is awaited.
func (b *bootstrap) send(to pmi.Proc, key string, body []byte) {
	data := append(append(strconv.AppendQuote(nil, key), '\n'), body...)
	if self := b.comm.instance.Proc(); to.Job != self.Job {
		b.commWith(to).PostLocked(datatype.Bytes(data), 0, int(self.Job))
	} else {
		b.comm.PostLocked(datatype.Bytes(data), int(to.Rank), 0)
	}
}

// foreignSource is added to the rank of a sender in another job, or the messaging layer would fail a
// receive from it at the end of this job's rank of that number.
const foreignSource = 1 << 30

// commWith returns b.comm with a process of another job as its only peer. A message names its
// source by the rank in its own job, so between jobs the tag is the sender's job.
func (b *bootstrap) commWith(peer pmi.Proc) *Comm {
	p := pml.Comm{Context: b.comm.p.Context, Rank: foreignSource + b.comm.p.Rank, Peers: group.Range(peer, 1), Spans: true}
	return &Comm{instance: b.comm.instance, p: p}
}

// irecv calls back with the next message that has a key, now or from within a poll.
// It fails if the owner is revoked.
func (b *bootstrap) irecv(owner *Comm, from pmi.Proc, key string, callback func([]byte, error)) {
	if owner.p.Revoked != nil {
		callback(nil, owner.p.Revoked)
		return
	}
	x := b.inboxes[from]
	if x == nil {
		x = &inbox{bootstrap: b, from: from, unexpected: keyedQueues[[]byte]{}, postedByKey: keyedQueues[*list.Element]{}}
		b.inboxes[from] = x
	}
	key = strconv.Quote(key)
	if x.unexpected[key] != nil {
		callback(x.unexpected.pop(key), nil)
	} else {
		x.postedByKey.push(key, x.posted.PushBack(bootstrapReceive{key, owner, callback}))
	}
	x.receiveNext()
}

// recv returns the next message that has a key. It lets go of the lock at times.
func (b *bootstrap) recv(owner *Comm, from pmi.Proc, key string) (body []byte, err error) {
	r := b.comm.instance.joins.Pending()
	b.irecv(owner, from, key, func(arrived []byte, err error) {
		body = arrived
		r.Fail(err)
	})
	r.Await()
	_, err = r.Finish()
	return body, err
}

// withdraw fails the receives of a revoked communicator.
func (b *bootstrap) withdraw(owner *Comm) {
	var withdrawn []bootstrapReceive
	for _, x := range b.inboxes {
		for key, posted := range x.postedByKey {
			for x.postedByKey[key] != nil && posted[0].Value.(bootstrapReceive).owner == owner {
				withdrawn = append(withdrawn, x.takePosted(key))
			}
		}
	}
	for _, r := range withdrawn {
		r.callback(nil, owner.p.Revoked)
	}
}

// receiveNext starts a receive of the pml if one is needed, and drops an inbox that is empty.
func (x *inbox) receiveNext() {
	allocate := func(size int64) datatype.Buffer {
		x.buffer = make([]byte, size)
		return datatype.Bytes(x.buffer)
	}
	b := x.bootstrap
	switch in, source := b.comm.instance, int(x.from.Rank); {
	case x.receiving:
	case x.posted.Len() > 0 && x.from.Job == in.Proc().Job:
		x.receiving = true
		b.comm.IrecvNewLocked(source, 0, allocate).Then(x)
	case x.posted.Len() > 0:
		x.receiving = true
		receive := b.commWith(x.from).IrecvNewLocked(foreignSource+source, int(x.from.Job), allocate)
		in.whileAliveLocked(new(group.Range(x.from, 1)), receive).Then(x)
	case len(x.unexpected) == 0:
		delete(b.inboxes, x.from)
	}
}

// Completed matches a message that has arrived. A failure goes to the oldest posted receive; the
// others get theirs as receiveNext tries again.
func (x *inbox) Completed(r *request.Request) {
	_, err := r.Finish()
	key, body, _ := bytes.Cut(x.buffer, []byte("\n"))
	switch {
	case err != nil && x.posted.Len() == 0: // they have been withdrawn
	case err != nil:
		x.takePosted(x.posted.Front().Value.(bootstrapReceive).key).callback(nil, err)
	case x.postedByKey[string(key)] != nil:
		x.takePosted(string(key)).callback(body, nil)
	default:
		x.unexpected.push(string(key), body)
	}
	x.receiving, x.buffer = false, nil
	x.receiveNext()
}

// takePosted removes and returns the oldest receive with a key.
func (x *inbox) takePosted(key string) bootstrapReceive {
	return x.posted.Remove(x.postedByKey.pop(key)).(bootstrapReceive)
}

// encode returns the bytes of values that hold no pointers, and decode is its inverse.
func encode[T any](values ...T) []byte { return datatype.Of(values).Bytes() }

func decode[T any](body []byte) []T {
	values := make([]T, len(body)/len(encode(*new(T))))
	copy(encode(values...), body)
	return values
}
