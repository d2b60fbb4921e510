package core

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// postOffice carries letters between ranks that have no context for the purpose yet. A letter
// matches by its sender and its whole subject, never by a hash, so calls that differ in a tag or
// a string tag cannot cross. Letters on one subject keep their order. It needs the lock.
type postOffice struct {
	comm  *Comm // has the same context on every rank
	boxes map[pmi.Proc]*mailbox
}

// mailbox holds what one peer has sent. While it has readers, it has one receive in flight.
type mailbox struct {
	office    *postOffice
	from      pmi.Proc
	letters   []letter
	readers   []reader
	listening bool
	arrival   []byte
}

type letter struct {
	subject string
	body    []byte
}

type reader struct {
	subject string
	read    func(body []byte, err error)
}

// send never waits. Its failure shows when the peer's answer is awaited.
func (o *postOffice) send(to pmi.Proc, subject string, body []byte) {
	data := append(append(strconv.AppendQuote(nil, subject), '\n'), body...)
	c, dest, tag := &o.comm.p, int(to.Rank), 0
	if self := o.comm.instance.Proc(); to.Job != self.Job {
		c, dest, tag = &o.toward(to).p, 0, int(self.Job)
	}
	o.comm.instance.pml.Isend(c, datatype.Bytes(data), dest, tag, 0).Detach()
}

// toward returns the office's communicator as it is for a guest. The tag is the sender's job.
func (o *postOffice) toward(guest pmi.Proc) *Comm {
	return &Comm{instance: o.comm.instance, p: pml.Comm{Context: o.comm.p.Context, Rank: o.comm.p.Rank, Peers: group.Range(guest, 1), Spans: true}}
}

// expect calls read with the next letter on a subject, now or from within a poll.
func (o *postOffice) expect(from pmi.Proc, subject string, read func([]byte, error)) {
	b := o.boxes[from]
	if b == nil {
		b = &mailbox{office: o, from: from}
		o.boxes[from] = b
	}
	subject = strconv.Quote(subject)
	if i := slices.IndexFunc(b.letters, func(l letter) bool { return l.subject == subject }); i >= 0 {
		read(take(&b.letters, i).body, nil)
	} else {
		b.readers = append(b.readers, reader{subject, read})
	}
	b.listen()
}

// await returns the next letter on a subject. It lets go of the lock at times.
func (o *postOffice) await(from pmi.Proc, subject string) (body []byte, err error) {
	r := o.comm.instance.joins.Pending()
	o.expect(from, subject, func(arrived []byte, err error) {
		body = arrived
		r.Fail(err)
	})
	r.Await()
	_, err = r.Finish()
	return body, err
}

func take[T any](list *[]T, i int) T {
	taken := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return taken
}

func (b *mailbox) listen() {
	room := func(size int64) datatype.Buffer {
		b.arrival = make([]byte, size)
		return datatype.Bytes(b.arrival)
	}
	switch in, source := b.office.comm.instance, int(b.from.Rank); {
	case b.listening:
	case len(b.readers) > 0 && b.from.Job == in.Proc().Job:
		b.listening = true
		b.office.comm.irecvNew(source, 0, room).Then(b)
	case len(b.readers) > 0:
		b.listening = true
		in.whileAlive(b.from, b.office.toward(b.from).irecvNew(source, int(b.from.Job), room)).Then(b)
	case len(b.letters) == 0:
		delete(b.office.boxes, b.from)
	}
}

func (b *mailbox) Completed(r *request.Request) {
	_, err := r.Finish()
	subject, body, _ := bytes.Cut(b.arrival, []byte("\n"))
	switch i := slices.IndexFunc(b.readers, func(r reader) bool { return r.subject == string(subject) }); {
	case err != nil:
		take(&b.readers, 0).read(nil, err)
	case i >= 0:
		take(&b.readers, i).read(body, nil)
	default:
		b.letters = append(b.letters, letter{string(subject), body})
	}
	b.listening, b.arrival = false, nil
	b.listen()
}

// encode returns the bytes of values that hold no pointers, and decode is its inverse.
func encode[T any](values ...T) []byte { return datatype.Of(values).Bytes() }

func decode[T any](body []byte) []T {
	values := make([]T, len(body)/len(encode(*new(T))))
	copy(encode(values...), body)
	return values
}
