package daemon

import "github.com/covey-mpi/covey/internal/rte/pmi"

// A rank's published values stay on its host until another asks for one. The request goes from daemon to
// daemon, and brings back what all ranks of that host have under the key. Each daemon on the way keeps
// that until the next fence, so a host's values cross a link once however many ranks want them.

type (
	query struct {
		Host int
		Rank uint32
		Key  string
	}
	hostValues map[uint32]string // by rank; nobody changes one

	getRequest struct {
		ID    int
		Query query
	}
	getReply struct {
		ID     int
		Values hostValues
	}
)

// gets is a daemon's part in those requests.
type gets struct {
	cache   map[query]*cached // the Rank of each key is 0
	pending map[int]pendingGet
	lastID  int
}

type cached struct {
	values  hostValues
	asking  bool
	retries []func() // of the fetches that came while it was asking
}

type pendingGet struct {
	query
	via  *child // nil for the parent
	done func(hostValues)
}

// fetch calls done, now or later, with values that hold the one asked for if that has been published.
func (d *Daemon) fetch(q query, done func(hostValues)) {
	switch {
	case q.Host == d.self && d.job == nil: // it could not start its ranks
		done(nil)
	case q.Host == d.self && q.Key == pmi.StartKey:
		done(hostValues{q.Rank: d.job.store.Value(pmi.Proc{Rank: q.Rank}, q.Key)})
	case q.Host == d.self:
		done(d.job.store.Values(q.Key))
	case q.Key == pmi.StartKey: // it changes between fences
		d.ask(q, done)
	default:
		d.fetchCached(q, done)
	}
}

func (d *Daemon) fetchCached(q query, done func(hostValues)) {
	g, key := &d.gets, query{Host: q.Host, Key: q.Key}
	if g.cache == nil {
		g.cache = map[query]*cached{}
	}
	if g.cache[key] == nil {
		g.cache[key] = &cached{}
	}
	switch c := g.cache[key]; {
	case c.values[q.Rank] != "":
		done(c.values)
	case c.asking: // that answer may be older than the value, so it cannot show that there is none
		c.retries = append(c.retries, func() { d.fetchCached(q, done) })
	default:
		c.asking = true
		d.ask(q, func(values hostValues) {
			retries := c.retries
			*c = cached{values: values}
			done(values)
			for _, retry := range retries {
				retry()
			}
		})
	}
}

// ask sends a request to the neighbour that leads to its host.
func (d *Daemon) ask(q query, done func(hostValues)) {
	g, c := &d.gets, d.towards(q.Host)
	if c != nil && c.ended {
		done(q.afterExit())
		return
	}
	g.lastID++
	g.pending[g.lastID] = pendingGet{q, c, done}
	m := Message{From: d.self, To: d.parentOf(d.self), Body: getRequest{g.lastID, q}}
	if c != nil {
		m.To = c.host
	}
	d.route(m)
}

func (d *Daemon) answerGet(reply getReply) {
	if get, waits := d.gets.pending[reply.ID]; waits {
		delete(d.gets.pending, reply.ID)
		get.done(reply.Values)
	}
}

// answerGetsFor answers the requests that a child which has ended never will.
func (d *Daemon) answerGetsFor(c *child) {
	for id, get := range d.gets.pending {
		if get.via == c {
			d.answerGet(getReply{id, get.afterExit()})
		}
	}
}

// afterExit answers for a host whose daemon has left. Its ranks have exited, and their values are gone.
func (q query) afterExit() hostValues {
	if q.Key == pmi.StartKey {
		return hostValues{q.Rank: pmi.Exited}
	}
	return nil
}
