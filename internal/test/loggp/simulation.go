package loggp

import (
	"math"
	"math/bits"
	"slices"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// task is a step without its addresses.
type task struct {
	kind, link uint8
	peer       int32
	amount     float64 // bytes of a message, or nanoseconds of computing
}

const (
	send = iota
	receive
	wait
	compute
)

func (c *Call) taskOf(rank int, s *coll.Step) task {
	perByte := c.CombinePerByte
	switch s.Action {
	case coll.SendStep, coll.SendCopyStep:
		return task{send, c.link(rank, s.Peer), int32(s.Peer), float64(s.A.Size)}
	case coll.RecvStep:
		return task{receive, c.link(rank, s.Peer), int32(s.Peer), float64(s.Dst.Size)}
	case coll.WaitStep, coll.RepeatStep:
		return task{kind: wait}
	case coll.CopyStep:
		perByte = c.CopyPerByte
	case coll.CombineStep:
	}
	if float64(s.A.Size) > c.Cache {
		perByte *= 2
	}
	return task{kind: compute, amount: c.Step + perByte*float64(s.A.Size)}
}

// simulation runs count ranks from first. Its own numbers for them start at 0.
type simulation struct {
	*Call
	first, count int

	ranks    []rank
	out, in  [linkKinds][]float64 // when each port is next free
	turn     []coll.Step          // spare memory
	events   queue
	messages []message
	free     []int32          // of those
	channels map[uint64]int32 // the states of those that their receivers have no room for
	open     int              // how many channels have a state other than 0
}

type rank struct {
	tasks   []task  // those that remain
	clock   float64 // when its processor is next free
	ready   float64 // when its transfers so far have ended
	pending int32
	waiting bool
	// channels has some of those to this rank, and spilled counts the rest.
	channels [2]channel
	spilled  int32
}

// channel is the messages from one rank to another. Its state is minus the number of posted receives,
// or else the first unexpected message.
type channel struct {
	key   uint64
	state int32
}

type message struct {
	from, to int32
	// Unexpected messages of a channel are a list, whose first also has its last.
	next, last   int32
	link         uint8
	bytes, begin float64 // begin is when the receiver's port starts on it
}

// run returns the time of the call if each loop of at least shortest turns has only a fraction of them.
func (s *simulation) run(divisor, shortest int, limit float64) (float64, bool) {
	s.ranks, s.messages, s.free, s.events = make([]rank, s.count), make([]message, 1), nil, queue{}
	s.channels, s.open = map[uint64]int32{}, 0
	for kind := range linkKinds {
		s.out[kind], s.in[kind] = make([]float64, 2*s.count/s.PerHost), make([]float64, 2*s.count/s.PerHost)
	}
	var tasks []task
	var steps []coll.Step
	for i := range s.ranks {
		p := s.Schedule(s.first+i, steps)
		tasks, steps = s.appendTasks(tasks[:0], p, divisor, shortest), p.Steps
		s.ranks[i].tasks = append([]task(nil), tasks...)
		s.events.push(event{0, ^int32(i)})
	}
	for s.events.count > 0 {
		switch e := s.events.pop(); {
		case e.time > limit:
			return math.Inf(1), true
		case e.what < 0:
			s.proceed(^e.what)
		default:
			s.arrive(e.what, e.time)
		}
	}
	end := 0.0
	for i := range s.ranks {
		end = max(end, s.ranks[i].clock)
	}
	return end, s.open == 0
}

func (s *simulation) appendTasks(tasks []task, p *coll.Schedule, divisor, shortest int) []task {
	add := func(step *coll.Step) {
		t := s.taskOf(p.Rank, step)
		t.peer %= int32(s.count) // if one host stands for all, the rank with the peer's place on it stands for the peer
		if last := len(tasks) - 1; t.kind == compute && last >= 0 && tasks[last].kind == compute {
			tasks[last].amount += t.amount
		} else {
			tasks = append(tasks, t)
		}
	}
	for i := range p.Steps {
		if p.Steps[i].Action != coll.RepeatStep {
			add(&p.Steps[i])
			continue
		}
		turns := p.Turns(&p.Steps[i])
		if turns+1 >= shortest && divisor > 1 && mayShorten(p, &p.Steps[i]) {
			turns = (turns + 1) / divisor
		}
		for turn := range turns {
			s.turn = p.Turn(&p.Steps[i], turn, s.turn)
			for j := range s.turn {
				add(&s.turn[j])
			}
		}
	}
	return append(tasks, task{kind: wait})
}

func keyOf(from, to int32, link uint8) uint64 {
	return uint64(from)<<34 | uint64(to)<<2 | uint64(link)
}

func (s *simulation) port(rank int32, link uint8) int {
	if link == BetweenHosts {
		return int(rank) / s.PerHost
	}
	return int(rank)/s.PerHost*2 + s.Packages.Of(int(rank)%s.PerHost)
}

// proceed takes a rank's tasks until it must wait, or has got ahead of the others and needs a port.
func (s *simulation) proceed(i int32) {
	for r := &s.ranks[i]; len(r.tasks) > 0; r.tasks = r.tasks[1:] {
		switch t := &r.tasks[0]; {
		case t.kind == compute:
			r.clock += t.amount
		case t.kind == receive:
			s.post(i, t)
		case t.kind == wait && r.pending > 0:
			r.waiting = true
			return
		case t.kind == wait:
			r.clock = max(r.clock, r.ready)
		case s.events.now < r.clock:
			s.events.push(event{r.clock, ^i})
			return
		default:
			s.send(i, t)
		}
	}
}

func (s *simulation) send(from int32, t *task) {
	r, link, port := &s.ranks[from], &s.Links[t.link], &s.out[t.link][s.port(from, t.link)]
	start := max(r.clock, *port)
	*port = start + link.Gap + t.amount*link.GapPerByte
	r.clock += link.Overhead + t.amount*link.OverheadPerByte
	arrival := start + link.Overhead + link.Latency
	if t.amount > s.Eager {
		r.pending++
		arrival += 2 * link.Latency
	}
	if len(s.free) == 0 {
		s.free, s.messages = append(s.free, int32(len(s.messages))), append(s.messages, message{})
	}
	id := s.free[len(s.free)-1]
	s.free, s.messages[id] = s.free[:len(s.free)-1], message{from: from, to: t.peer, link: t.link, bytes: t.amount}
	s.events.push(event{arrival, id})
}

func (s *simulation) post(to int32, t *task) {
	s.ranks[to].pending++
	key := keyOf(t.peer, to, t.link)
	id := s.take(to, key)
	if id <= 0 {
		s.put(to, key, id-1)
		return
	}
	m := &s.messages[id]
	s.messages[m.next].last = m.last
	s.put(to, key, m.next)
	s.deliver(id)
}

// take returns the state of a channel, and sets it to 0.
func (s *simulation) take(to int32, key uint64) (state int32) {
	r := &s.ranks[to]
	for i := range r.channels {
		if c := &r.channels[i]; c.state != 0 && c.key == key {
			state, c.state = c.state, 0
			s.open--
			return state
		}
	}
	if r.spilled > 0 {
		state = s.channels[key]
	}
	if state != 0 {
		delete(s.channels, key)
		r.spilled--
		s.open--
	}
	return state
}

// put sets the state of a channel that has been taken.
func (s *simulation) put(to int32, key uint64, state int32) {
	if state == 0 {
		return
	}
	r := &s.ranks[to]
	s.open++
	for i := range r.channels {
		if r.channels[i].state == 0 {
			r.channels[i] = channel{key, state}
			return
		}
	}
	s.channels[key] = state
	r.spilled++
}

func (s *simulation) arrive(id int32, time float64) {
	m := &s.messages[id]
	link, port, key := &s.Links[m.link], &s.in[m.link][s.port(m.to, m.link)], keyOf(m.from, m.to, m.link)
	m.begin = max(time, *port)
	*port = m.begin + link.Gap + m.bytes*link.GapPerByte
	switch first := s.take(m.to, key); {
	case first < 0:
		s.put(m.to, key, first+1)
		s.deliver(id)
	case first == 0:
		m.last = id
		s.put(m.to, key, id)
	default:
		s.messages[s.messages[first].last].next = id
		s.messages[first].last = id
		s.put(m.to, key, first)
	}
}

// deliver has a receiver take a message that has both arrived and been posted.
func (s *simulation) deliver(id int32) {
	m := &s.messages[id]
	r, link := &s.ranks[m.to], &s.Links[m.link]
	r.clock = max(r.clock, m.begin) + link.Overhead + m.bytes*link.OverheadPerByte
	end := max(r.clock, m.begin+link.Overhead+m.bytes*link.GapPerByte)
	s.complete(m.to, end)
	if m.bytes > s.Eager {
		s.complete(m.from, end)
	}
	s.free = append(s.free, id)
}

func (s *simulation) complete(i int32, time float64) {
	r := &s.ranks[i]
	r.ready = max(r.ready, time)
	r.pending--
	if r.waiting && r.pending == 0 {
		r.waiting = false
		s.events.push(event{max(r.clock, r.ready), ^i})
	}
}

// event is the arrival of a message or, as the complement of its number, a rank's going on.
type event struct {
	time float64
	what int32
}

// queue is a radix heap of events, which is fast where thousands have the same time. Those keep their order.
type queue struct {
	now float64 // the time of the latest pop; no event is earlier
	// An event is in the bucket of the highest bit in which its time differs from now.
	buckets [65][]event
	popped  int // of the first bucket
	count   int
}

func (q *queue) push(e event) {
	q.count++
	q.file(e)
}

func (q *queue) file(e event) {
	bucket := &q.buckets[bits.Len64(math.Float64bits(e.time)^math.Float64bits(q.now))]
	*bucket = append(*bucket, e)
}

func (q *queue) pop() event {
	if q.popped == len(q.buckets[0]) {
		q.buckets[0], q.popped = q.buckets[0][:0], 0
		i := slices.IndexFunc(q.buckets[:], func(bucket []event) bool { return len(bucket) > 0 })
		next := q.buckets[i]
		q.buckets[i], q.now = next[:0], math.Inf(1)
		for _, e := range next {
			q.now = min(q.now, e.time)
		}
		for _, e := range next {
			q.file(e)
		}
	}
	q.count--
	q.popped++
	return q.buckets[0][q.popped-1]
}
