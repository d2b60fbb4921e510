package btl

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Card is what processes of other jobs, a rank's guests, need in order to reach it.
type Card struct {
	Proc   pmi.Proc
	Host   int    // its number in the process's own job
	Place  uint64 // the same for processes that need no network between them
	Secret string // proves a guest to this process, and gives no way into the rest of its job
	// Addresses holds what the transports of each door have published.
	Addresses map[string]string
}

// Doors is a rank's transports to its guests. They are modules apart from those of its own job,
// and open only when there is a guest for them: one for those in the same place, one for the rest.
type Doors struct {
	env        Env
	components []*Component
	modules    [Network + 1]Module
	names      [Network + 1]string

	mu    sync.Mutex // handshakes run without the engine's lock
	own   Card
	cards map[pmi.Proc]Card
}

// NewDoors returns doors that are shut.
func NewDoors(env Env, components []*Component) *Doors {
	d := &Doors{env: env, components: components, cards: map[pmi.Proc]Card{}}
	self, place := env.PMI.Self(), fnv.New64a()
	fmt.Fprint(place, pmi.HostIdentity(), os.Geteuid(), doorFor(env.Params, components, Host) != nil)
	d.own = Card{self, env.PMI.Job().HostOf(int(self.Rank)), place.Sum64(), rand.Text(), map[string]string{}}
	return d
}

func doorFor(params *param.Registry, components []*Component, reach Range) *Component {
	i := slices.IndexFunc(components, func(c *Component) bool {
		return c.Range == reach && c.OpenDoor != nil && params.Allows(Name, c.Name)
	})
	if i < 0 {
		return nil
	}
	return components[i]
}

// Listen listens on the network where a transport would. It returns nothing if none may be used.
func Listen(params *param.Registry, components []*Component) ([]net.Listener, error) {
	if c := doorFor(params, components, Network); c != nil {
		return c.Listen(params)
	}
	return nil, nil
}

// Place returns that of the rank's card.
func (d *Doors) Place() uint64 { return d.own.Place }

func (d *Doors) rangeTo(place uint64) Range {
	if place == d.own.Place {
		return Host
	}
	return Network
}

// Open opens the doors to some places, and returns the rank's card.
func (d *Doors) Open(places []uint64) (Card, error) {
	for _, place := range places {
		if err := d.open(d.rangeTo(place)); err != nil {
			return Card{}, err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	card := d.own
	card.Addresses = maps.Clone(card.Addresses)
	return card, nil
}

func (d *Doors) open(reach Range) error {
	if d.modules[reach] != nil {
		return nil
	}
	c := doorFor(d.env.Params, d.components, reach)
	if c == nil {
		c = doorFor(d.env.Params, d.components, Network)
	}
	if c == nil {
		return errors.New("the btl parameter allows no transport that reaches the other job; add tcp to it")
	}
	env := d.env
	env.Guests, env.PMI = reach, registry{env.PMI, d, reach}
	module, err := c.OpenDoor(env)
	if err != nil {
		return fmt.Errorf("btl %s cannot run: %w", c.Name, err)
	}
	d.modules[reach], d.names[reach] = module, c.Name
	return nil
}

// Admit records the card of a guest.
func (d *Doors) Admit(card Card) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cards[card.Proc] = card
}

// Forget undoes Admit.
func (d *Doors) Forget(guest pmi.Proc) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.cards, guest)
}

// Card returns the card of a guest, or the rank's own.
func (d *Doors) Card(proc pmi.Proc) (Card, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if proc == d.own.Proc {
		return d.own, true
	}
	card, ok := d.cards[proc]
	return card, ok
}

// Reach returns the endpoint for a guest, and its transport's name. Both ends choose the same door.
func (d *Doors) Reach(guest pmi.Proc) (Endpoint, string, error) {
	if card, ok := d.Card(guest); ok {
		reach := d.rangeTo(card.Place)
		endpoint, err := d.modules[reach].Reach(guest)
		return endpoint, d.names[reach], err
	}
	// One without a card can only be answered, through the door that it came by.
	for reach, module := range d.modules {
		if module != nil {
			if endpoint, err := module.Reach(guest); err == nil {
				return endpoint, d.names[reach], nil
			}
		}
	}
	return nil, "", errors.New("the two are not connected")
}

// Close closes the doors.
func (d *Doors) Close() {
	for _, module := range d.modules {
		if module != nil {
			module.Close()
		}
	}
}

// registry has the transport of a door publish on the rank's card, and read those of its guests.
type registry struct {
	pmi.Client
	doors *Doors
	reach Range
}

func (r registry) Put(key, value string) error {
	r.doors.mu.Lock()
	defer r.doors.mu.Unlock()
	r.doors.own.Addresses[fmt.Sprint(key, r.reach)] = value
	return nil
}

func (r registry) Get(peer pmi.Proc, key string) (string, error) {
	card, _ := r.doors.Card(peer)
	return card.Addresses[fmt.Sprint(key, r.reach)], nil
}

// Sign is pmi.Job.Sign with the secret that lets a peer in to a listener.
func (e *Env) Sign(listener pmi.Proc, format string, args ...any) []byte {
	job := e.PMI.Job()
	if r, ok := e.PMI.(registry); ok {
		card, _ := r.doors.Card(listener)
		job.Secret = []byte(card.Secret)
	}
	return job.Sign(format, args...)
}
