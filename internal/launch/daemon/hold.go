package daemon

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/covey-mpi/covey/internal/base/shm"
)

// HoldFlag is the one argument of this program when it is to run Hold.
const HoldFlag = "--hold"

// holding is the state of a holder (holder.go). Only the goroutine that reads the link changes it.
type holding struct {
	*link
	socket  shm.Conn
	output  output
	groups  []*process
	streams map[int]*queue[[]byte] // what is to be written to each PMI connection
}

// Hold holds descriptors for the daemon on its standard streams, which sends them on descriptor 3.
func Hold() error {
	// If a signal ended the holder, the kernel would kill its ranks with no grace period.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	socket, err := unixConn(os.NewFile(3, "the daemon's socket"))
	if err != nil {
		return fmt.Errorf("%s is for Covey's own use: %w", HoldFlag, err)
	}
	h := &holding{link: newLink(os.Stdin, os.Stdout), socket: socket, streams: map[int]*queue[[]byte]{}}
	h.output = output{send: h.send, window: make(chan struct{}, Window), wanted: context.Background()}
	h.read(h.link, h.handle)
	return nil
}

func (h *holding) send(body any) { h.outbox.put(Message{Body: body}) }

func (h *holding) handle(m Message) {
	switch body := m.Body.(type) {
	case adopt:
		if err := h.adopt(body); err != nil {
			h.end(err)
		}
	case adoptGroup:
		group := &process{pid: body.PID}
		_ = group.armKillPipe() // the rank may have ended already
		h.groups = append(h.groups, group)
	case streamData:
		if pieces := h.streams[body.ID]; pieces != nil { // a call may outlast its connection
			pieces.put(body.Data)
		}
		if body.Data == nil {
			delete(h.streams, body.ID)
		}
	case OutputAck:
		<-h.output.window
	case cutDrain:
		h.output.stop()
	case drainOutput:
		go func() {
			h.output.drain(drainLimit)
			h.send(outputDrained{})
		}()
	case detachGroups:
		for _, group := range h.groups {
			group.detach()
		}
		h.end(errFinished)
	}
}

func (h *holding) adopt(what adopt) error {
	fds, err := h.socket.ReceiveDescriptors(make([]byte, 1), 1)
	if err != nil {
		return err
	}
	if what.ID == 0 {
		return h.output.adopt(fds[0], what.To, what.Prompts)
	}
	conn, pieces := os.NewFile(uintptr(fds[0]), "a rank's connection"), newQueue[[]byte]()
	h.streams[what.ID] = pieces
	go func() {
		defer h.send(streamData{ID: what.ID})
		buffer := make([]byte, 4<<10)
		for n, err := conn.Read(buffer); err == nil; n, err = conn.Read(buffer) {
			h.send(streamData{what.ID, slices.Clone(buffer[:n])})
		}
	}()
	go func() {
		defer conn.Close()
		for range pieces.ready {
			for _, piece := range pieces.take() {
				if piece == nil {
					return
				}
				_, _ = conn.Write(piece) // the daemon learns of a dead rank from its exit
			}
		}
	}()
	return nil
}
