package pmi

import (
	"fmt"
	"sync"
)

// Stage is how far a rank has come.
type Stage int

// The stages of a rank.
const (
	Outside Stage = iota // it has not called MPI_Init
	Joined
	Idle // its sessions have ended, so it may exit
	Finalized
)

// Relay joins the store of one host to those of the others. Where an answer never comes, the
// launcher is ending the job.
type Relay interface {
	// Fence is called once all of the host's ranks have arrived, and returns when every host's have.
	Fence()
	// SetFinalized says whether all of the host's ranks are Finalized, so that no fence is to wait for it.
	SetFinalized(all bool)
	// Get returns what a rank on another host published.
	Get(peer Proc, key string) string
	// Command has mpirun run a rank's command, and returns its result.
	Command(command []byte) ([]byte, error)
}

// Store is the state that a job's ranks share: published values, the fence, and each rank's
// stage. A launcher serves it to processes; ranks in one process use it directly.
type Store struct {
	// OnReport, if it is set before any rank joins, hears what ranks Report.
	OnReport func(rank int, topic, text string)
	// Next, if it is set likewise, waits for the store of the next program that a rank runs, and returns it.
	Next func(rank int) *Store
	// OnHangUp, likewise, hears of the losses that a Server finds. OnQuit ends a rank that is no process of its own.
	OnHangUp func(Proc)
	OnQuit   func(rank int)

	job     Job
	onAbort func(rank, status int, reason string)
	relay   Relay // nil if the store serves every rank
	host    int
	members int // the ranks that it serves

	mu        sync.Mutex       // guards the fields below
	changed   sync.Cond        // broadcast when ended or broken changes
	values    map[entry]string // what the members have published
	fetched   map[entry]string // values of other hosts, got through the relay since the last fence
	stages    map[int]Stage
	finalized int          // members in the stage Finalized
	arrived   map[int]bool // the ranks at the current fence
	// A fence has begun once every member has arrived or is Finalized, and has ended once the other
	// hosts have come to it too. A rank that arrives at fence number begun waits until ended passes that.
	begun, ended int
	broken       error
	losses       lossLog
}

type entry struct {
	rank uint32
	key  string
}

// NewStore returns the store of a job. It calls onAbort for each rank that aborts.
func NewStore(job Job, onAbort func(rank, status int, reason string)) *Store {
	s := &Store{
		job: job, onAbort: onAbort, members: job.Size,
		values: map[entry]string{}, fetched: map[entry]string{}, stages: map[int]Stage{}, arrived: map[int]bool{},
	}
	s.changed.L = &s.mu
	return s
}

// Confine makes a new store serve only the ranks of one host, of which there are members.
func (s *Store) Confine(host, members int, relay Relay) {
	s.host, s.members, s.relay = host, members, relay
}

func (s *Store) serves(rank int) bool { return s.relay == nil || s.job.HostOf(rank) == s.host }

// Join returns the client of a rank. Each rank joins once.
func (s *Store) Join(rank int) (Client, error) {
	m, err := s.join(rank)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (s *Store) join(rank int) (*member, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rank < 0 || rank >= s.job.Size {
		return nil, fmt.Errorf("there is no rank %d in a job of %d", rank, s.job.Size)
	}
	if !s.serves(rank) {
		return nil, fmt.Errorf("rank %d belongs on another host", rank)
	}
	if s.stages[rank] != Outside {
		return nil, fmt.Errorf("another process has already started MPI as rank %d of this job", rank)
	}
	s.stages[rank] = Joined
	return &member{s, uint32(rank)}, nil
}

// Stage returns the stage of a rank.
func (s *Store) Stage(rank int) Stage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stages[rank]
}

// Value returns what one of the store's own ranks published.
func (s *Store) Value(peer Proc, key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[entry{peer.Rank, key}]
}

// Values returns what the store's own ranks published under a key, by rank.
func (s *Store) Values(key string) map[uint32]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := map[uint32]string{}
	for e, value := range s.values {
		if e.key == key {
			values[e.rank] = value
		}
	}
	return values
}

// NoteExit records the end of a rank that was allowed to exit, so that no fence waits for it.
func (s *Store) NoteExit(rank int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[entry{uint32(rank), StartKey}] = Exited
	delete(s.arrived, rank)
	s.setStageLocked(rank, Finalized)
	s.releaseIfCompleteLocked()
}

// Break makes every fence, present and future, fail with err.
func (s *Store) Break(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken = err
	s.changed.Broadcast()
}

// member is a rank's direct view of the store.
type member struct {
	*Store
	rank uint32
}

func (m *member) Job() Job   { return m.job }
func (m *member) Self() Proc { return Proc{m.job.ID, m.rank} }

func (m *member) Size() int { return m.job.Size }

func (m *member) Put(key, value string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[entry{m.rank, key}] = value
	return nil
}

func (m *member) Get(peer Proc, key string) (string, error) {
	if peer.Job != m.job.ID || peer.Rank >= uint32(m.job.Size) {
		return "", fmt.Errorf("there is no %v in this job", peer)
	}
	if m.serves(int(peer.Rank)) {
		return m.Value(peer, key), nil
	}
	m.mu.Lock()
	fetched := m.fetched // an answer that a fence overtakes goes to the old map
	value, ok := fetched[entry{peer.Rank, key}]
	m.mu.Unlock()
	if ok {
		return value, nil
	}
	value = m.relay.Get(peer, key)
	m.mu.Lock()
	defer m.mu.Unlock()
	if value != "" { // otherwise the peer may not have started yet
		fetched[entry{peer.Rank, key}] = value
	}
	return value, nil
}

func (m *member) Fence() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A session's first fence runs in the background, so the rank may be Idle or gone by now.
	rank, start := int(m.rank), entry{m.rank, StartKey}
	if m.values[start] == Exited {
		return nil
	}
	m.values[start] = Started
	if m.stages[rank] == Finalized {
		m.setStageLocked(rank, Joined)
	}
	fence := m.begun
	m.arrived[rank] = true
	m.releaseIfCompleteLocked()
	for m.ended <= fence {
		if m.broken != nil {
			return m.broken
		}
		m.changed.Wait()
	}
	return nil
}

// releaseIfCompleteLocked ends a fence that lacks no member. It lets go of the lock while it
// waits for the other hosts to come to that fence.
func (s *Store) releaseIfCompleteLocked() {
	if len(s.arrived) == 0 || len(s.arrived)+s.finalized < s.members {
		return
	}
	clear(s.arrived)
	s.begun++
	if s.relay != nil {
		s.mu.Unlock()
		s.relay.Fence()
		s.mu.Lock()
		s.fetched = map[entry]string{}
	}
	s.ended++
	s.changed.Broadcast()
}

func (s *Store) setStageLocked(rank int, stage Stage) {
	before := s.finalized == s.members
	if s.stages[rank] == Finalized {
		s.finalized--
	}
	s.stages[rank] = stage
	if stage == Finalized {
		s.finalized++
	}
	if now := s.finalized == s.members; now != before && s.relay != nil {
		s.relay.SetFinalized(now)
	}
}

func (m *member) Finalize() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setStageLocked(int(m.rank), Finalized)
	if len(m.arrived) > 0 {
		go func() { // this rank need not wait for other hosts
			m.mu.Lock()
			defer m.mu.Unlock()
			m.releaseIfCompleteLocked()
		}()
	}
	return nil
}

func (m *member) Resume() error { return m.enter(Joined) }

func (m *member) enter(stage Stage) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values[entry{m.rank, StartKey}] != Exited { // its last request may come after its death
		m.setStageLocked(int(m.rank), stage)
	}
	return nil
}

func (m *member) Abort(status int, reason string) { m.onAbort(int(m.rank), status, reason) }
