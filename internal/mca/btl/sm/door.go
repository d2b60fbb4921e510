package sm

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// door serves the processes of other jobs, which come and go. Each writes to a segment of its own,
// so one that dies in mid-packet blocks no other, and all that it used is freed when it exits.
type door struct {
	env      btl.Env
	listener shm.Listener

	mu    sync.Mutex
	rooms map[pmi.Proc]*room // nil once the door is closed
}

// room is a module with one peer. The sockets of their link stay open, to tell of the peer's end.
type room struct {
	*module
	door   *door
	guest  pmi.Proc
	lines  []shm.Conn
	hungUp bool
}

func openDoor(env btl.Env) (btl.Module, error) {
	listener, err := shm.Listen(socketName(&env, env.PMI.Self()))
	if err != nil {
		return nil, err
	}
	d := &door{env: env, listener: listener, rooms: map[pmi.Proc]*room{}}
	go serve(&env, listener, d.answer)
	return d, nil
}

func (d *door) roomOf(guest pmi.Proc) (*room, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.rooms == nil {
		return nil, net.ErrClosed
	}
	if d.rooms[guest] == nil {
		m, err := newModule(d.env, 1)
		if err != nil {
			return nil, err
		}
		d.rooms[guest] = &room{module: m, door: d, guest: guest}
	}
	return d.rooms[guest], nil
}

func (d *door) Reach(guest pmi.Proc) (btl.Endpoint, error) {
	r, err := d.roomOf(guest)
	if err != nil {
		return nil, err
	}
	if r.linked(guest) == nil {
		conn, err := r.dial(guest)
		if err == nil {
			r.keep(conn)
		} else if r.linked(guest) == nil {
			r.close()
			return nil, err
		}
	}
	return r.Reach(guest)
}

// answer takes the engine's lock only after its reply, for which the guest waits holding its own.
func (d *door) answer(conn shm.Conn) {
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // it fails only once closed
	e, err := readGreeting(conn)
	if err != nil {
		conn.Close()
		return
	}
	guest := e.peer
	r, err := d.roomOf(guest)
	if err != nil {
		e.close()
		conn.Close()
		return
	}
	if _, err := r.record(e); err != nil || r.greet(conn, guest) != nil {
		conn.Close()
	}
	_ = conn.SetDeadline(time.Time{})
	d.env.Engine.Lock()
	defer d.env.Engine.Unlock()
	r.keep(conn)
}

// keep has the room polled until the guest hangs up.
func (r *room) keep(conn shm.Conn) {
	if r.closed {
		conn.Close()
		return
	}
	engine := r.env.Engine
	if r.lines = append(r.lines, conn); !r.source.Held() {
		r.source = engine.Enable(r)
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn) // nothing comes but the end
		engine.Lock()
		defer engine.Unlock()
		if r.hungUp = true; !r.closed {
			engine.Nudge()
		}
	}()
}

// Poll reports the guest's end after the last of its packets.
func (r *room) Poll() bool {
	if worked := r.module.Poll(); worked || !r.hungUp {
		return worked
	}
	r.receiver.Failed(r.guest, errors.New("its process has ended"))
	r.close()
	return true
}

func (r *room) Arm() bool { return r.module.Arm() && !r.hungUp }

func (r *room) close() {
	r.door.mu.Lock()
	delete(r.door.rooms, r.guest)
	r.door.mu.Unlock()
	for _, conn := range r.lines {
		conn.Close()
	}
	r.Close()
}

func (d *door) Close() {
	d.listener.Close()
	d.mu.Lock()
	rooms := d.rooms
	d.rooms = nil
	d.mu.Unlock()
	for _, r := range rooms {
		r.close()
	}
}
