package ob1

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// The fragments of a buffer in GPU memory pass through stages of pinned memory, so that the GPU
// copies some while the transport carries others.

// stageDepth is how many stages a message may have with the GPU.
const stageDepth = 4

// stageSize is the bytes in each stage of o but the last.
func (o *operation) stageSize() int64 {
	return min(max(o.buf.Size()/stageDepth&^4095, 64<<10), accelerator.StageSize)
}

// pushStaged is push from a GPU. Its stages are those from the one with the next fragment on, and
// the last o.copies of them are not yet filled.
func (m *module) pushStaged(o *operation) bool {
	p, size, before := o.peer, o.buf.Size(), o.moved
	step, stageSize := p.fragmentFor(o.buf), o.stageSize()
	m.download(o)
	for o.Err == nil && len(o.stages) > o.copies {
		within := o.moved % stageSize
		n := min(step, stageSize-within, size-o.moved)
		if !p.endpoint.Send(transferHeader{kindFragment, o.remoteID}.pack(), o.stages[0].Stage[within:][:n]) {
			break
		}
		o.moved += n
		if o.moved == size {
			m.sent(o)
			return true
		}
		if within+n == stageSize {
			o.stages[0].Free()
			o.stages = slices.Delete(o.stages, 0, 1)
			m.download(o)
		}
	}
	if o.Err != nil {
		m.control(p, transferHeader{kindAbandoned, o.remoteID}.pack())
		m.end(o)
		return true
	}
	return o.moved > before
}

// download starts to fill a send's next stages.
func (m *module) download(o *operation) {
	stageSize := o.stageSize()
	at := (o.moved/stageSize + int64(len(o.stages))) * stageSize
	for ; len(o.stages) < stageDepth && at < o.buf.Size() && o.Err == nil; at += stageSize {
		if c := o.newStage(accelerator.ToHost); c != nil {
			o.buf.Slice(at, min(stageSize, o.buf.Size()-at)).Stage(c)
			o.copies++
			m.copies.Submit(c, (*downloading)(o))
		}
	}
}

func (o *operation) newStage(direction accelerator.Direction) *accelerator.Copy {
	c, err := o.buf.Device().Begin(direction)
	if err != nil {
		o.noteCopyError(err)
		return nil
	}
	o.stages = append(o.stages, c)
	return c
}

type downloading operation

// Copied pushes at once, since the engine may sleep before it polls ob1 again.
func (d *downloading) Copied(_ *accelerator.Copy, err error) {
	o := (*operation)(d)
	m, p := o.module, o.peer
	o.copied(err)
	if o.state == draining {
		m.end(o)
		return
	}
	m.serve(p)
}

// upload gathers a fragment in a receive's one stage, and hands that to the GPU when it is full.
func (m *module) upload(o *operation, fragment []byte) {
	size, stageSize := o.buf.Size(), o.stageSize()
	for at := o.moved; len(fragment) > 0; {
		if len(o.stages) == 0 && o.newStage(accelerator.ToDevice) == nil {
			return
		}
		c, start := o.stages[0], at-at%stageSize
		n := copy(c.Stage[at-start:stageSize], fragment)
		fragment, at = fragment[n:], at+int64(n)
		if at < min(start+stageSize, size) {
			return
		}
		o.stages = o.stages[:0]
		o.buf.Slice(start, at-start).Stage(c)
		if o.copies < stageDepth {
			o.copies++
			m.copies.Submit(c, (*uploading)(o))
		} else {
			o.noteCopyError(c.Wait()) // a packet cannot be refused
			c.Free()
		}
	}
}

type uploading operation

func (u *uploading) Copied(c *accelerator.Copy, err error) {
	o := (*operation)(u)
	c.Free()
	o.copied(err)
	if o.state == draining {
		o.module.end(o)
	}
}

var errAbandoned = errs.New(errs.Other, "the sender could not read the message from its GPU")
