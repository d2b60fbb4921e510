package accelerator

import (
	"cmp"
	"sync"
	"unsafe"
)

// StageSize is how many bytes a copy to or from the host can carry.
const StageSize = 512 << 10

// Device is a GPU, with the pinned memory and the events that its copies reuse.
type Device struct {
	Context

	mu   sync.Mutex // guards idle
	idle [directions][]*Copy
}

// Copy is a batch of copies in one direction, which complete together.
type Copy struct {
	// Stage is pinned memory for the packed data. A copy Across has none.
	Stage []byte

	stream
	event  Event
	packed uintptr // where the next rows are packed
	err    error
}

// stream identifies the copies of one device in one direction, which complete in order.
type stream struct {
	device    *Device
	direction Direction
}

// Begin returns an empty copy between the device and its Stage.
func (d *Device) Begin(direction Direction) (*Copy, error) {
	c, err := d.take(direction)
	if err == nil {
		c.packed, c.err = uintptr(unsafe.Pointer(unsafe.SliceData(c.Stage))), nil
	}
	return c, err
}

// BeginAcross starts a copy from device memory to the memory of d.
func (d *Device) BeginAcross(dst, src uintptr, size int64) (*Copy, error) {
	c, err := d.Begin(Across)
	if err == nil {
		c.packed = src
		c.Add(Rows{Address: dst, Width: size, Count: 1})
	}
	return c, err
}

func (d *Device) take(direction Direction) (c *Copy, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if idle := d.idle[direction]; len(idle) > 0 {
		d.idle[direction] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	c = &Copy{stream: stream{d, direction}}
	if direction != Across {
		c.Stage, err = d.Pin(StageSize)
		if err != nil {
			return nil, err
		}
	}
	c.event, err = d.NewEvent()
	return c, err
}

// Add starts to copy rows, which are the next bytes of the stage. Wait or a Queue reports any error.
func (c *Copy) Add(rows Rows) {
	if c.err == nil {
		c.err = c.device.Start(c.direction, rows, c.packed)
	}
	c.packed += uintptr(rows.Width * rows.Count)
}

// Wait returns once what has been added is complete.
func (c *Copy) Wait() error {
	c.record()
	c.complete(true)
	return c.err
}

// record puts the event after the copies that have been added.
func (c *Copy) record() { c.err = cmp.Or(c.err, c.device.Record(c.direction, c.event)) }

// complete reports whether the event has been reached, or has failed.
func (c *Copy) complete(wait bool) bool {
	reached, err := c.device.Reached(c.event, wait)
	c.err = cmp.Or(c.err, err)
	return reached || err != nil
}

// Free gives back a copy that is complete or empty.
func (c *Copy) Free() {
	d := c.device
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle[c.direction] = append(d.idle[c.direction], c)
}
