package pt2pt

import (
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// copyGPU is gather or scatter for a window of which some memory is a GPU's.
func (s *server) copyGPU(direction accelerator.Direction, vectors, data []byte) {
	b := batch{direction: direction, data: data}
	for offset, size := range blocks(vectors) {
		for piece, device := range s.Regions.Pieces(offset, size) {
			b.add(piece, device)
		}
	}
	b.finish()
}

// batch copies between packed data and pieces of a window. It waits once for a run of pieces on one
// GPU, and makes one call of the driver for those that are evenly spaced.
type batch struct {
	direction accelerator.Direction
	data      []byte // from that of the first piece in rows
	device    *accelerator.Device
	rows      []accelerator.Rows
	size      int // of the rows
}

func (b *batch) add(piece []byte, device *accelerator.Device) {
	if device != b.device {
		b.finish()
		b.device = device
	}
	switch {
	case device != nil:
		b.extend(uintptr(shm.Address(piece)), int64(len(piece)))
	case b.direction == accelerator.ToHost:
		b.data = b.data[copy(b.data, piece):]
	default:
		b.data = b.data[copy(piece, b.data):]
	}
}

func (b *batch) extend(address uintptr, width int64) {
	b.size += int(width)
	if len(b.rows) > 0 {
		last := &b.rows[len(b.rows)-1]
		distance := int64(address) - int64(last.Address)
		if last.Width == width && (last.Count == 1 && distance >= width || last.Count > 1 && distance == last.Count*last.Pitch) {
			last.Count, last.Pitch = last.Count+1, distance/last.Count
			return
		}
	}
	b.rows = append(b.rows, accelerator.Rows{Address: address, Width: width, Count: 1})
}

// finish copies the rows. As in a Pack, a failure of the driver ends the job.
func (b *batch) finish() {
	if b.size == 0 {
		return
	}
	c, err := b.device.Begin(b.direction)
	if err != nil {
		panic(datatype.DeviceError{Err: err})
	}
	defer c.Free()
	if b.direction == accelerator.ToDevice {
		copy(c.Stage, b.data[:b.size])
	}
	for _, rows := range b.rows {
		c.Add(rows)
	}
	if err := c.Wait(); err != nil {
		panic(datatype.DeviceError{Err: err})
	}
	if b.direction == accelerator.ToHost {
		copy(b.data[:b.size], c.Stage)
	}
	b.data, b.rows, b.size = b.data[b.size:], b.rows[:0], 0
}
