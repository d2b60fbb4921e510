package capi

import (
	"errors"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/rma"
)

type window struct {
	*rma.Window
	reporter
	labels
	session *session
	// The predefined attributes point to the last four.
	base                uintptr
	size                int
	unit, flavor, model int32
}

var windows = table[window]{tag: tagWin}

func (c *call) win(i int) *window { return c.winAt(i, c.handle(i)) }

// winAt returns the window h, which argument i gave, and has it hear of the call's errors.
func (c *call) winAt(i int, h handle) *window {
	switch w := windows.get(h); {
	case !lifecycle.Running():
		c.err = notRunning()
	case w == nil:
		c.badHandle(errs.Win, i, h, abiWinNull, "window")
	default:
		c.on = &w.reporter
		return w
	}
	return nil
}

// newWindow stores the address of the window's memory in base, unless that is nil.
func newWindow(m *comm, f *info, config rma.Config, base *uintptr, out *handle) (err error) {
	config.CNumbers, config.Hints = host, f.word
	w := &window{session: m.session, size: int(config.Size), unit: int32(config.Unit), model: abiWinUnified}
	w.flavor, *out = abiWinFlavorCreate+int32(config.Flavor), abiWinNull
	w.Window, err = rma.NewWindow(m.Comm, config)
	if err != nil {
		return err
	}
	w.handle, err = windows.add(w)
	if err != nil {
		_, freeErr := w.Free()
		return errors.Join(err, freeErr)
	}
	w.handler.Store(errorsAreFatal)
	if base != nil {
		*base = addressOf(w.Memory())
		w.base = *base
	}
	return store(out, w.handle)
}

// exposed checks the size bytes at the address in argument i, and finds the GPU that has them, if any does.
func (c *call) exposed(i int, size int64) ([]byte, *accelerator.Device) {
	switch address := c.address(i); {
	case size < 0 || size > maxBytes:
		c.fail(errs.Size, i+1, "is %d, which no memory has", size)
	case size == 0:
	case address < firstPage:
		c.fail(errs.Base, i, "is %#x, but its size is %d", address, size)
	case gpus.possible():
		memory := shm.Bytes(address, int(size))
		placed := c.locate(i, datatype.Bytes(memory))
		if placed.Device() != nil {
			c.checkEnd(i, placed)
		}
		return memory, placed.Device()
	default:
		return shm.Bytes(address, int(size)), nil
	}
	return nil, nil
}

func (c *call) mpiWinCreate(base uintptr, size, unit int64, f *info, m *comm, out *handle) error {
	config := rma.Config{Flavor: rma.Created, Size: size, Unit: unit}
	config.Memory, config.Device = c.exposed(0, size)
	config.Refusal = c.err
	err := newWindow(m, f, config, nil, out)
	if err == nil {
		windows.get(*out).base = base
	}
	return err
}

func (c *call) allocateWindow(flavor rma.Flavor, size, unit int64, f *info, m *comm, out *handle) error {
	base := c.addressOutput(4)
	return newWindow(m, f, rma.Config{Flavor: flavor, Size: size, Unit: unit, Refusal: c.err}, base, out)
}

func (c *call) mpiWinAllocate(size, unit int64, f *info, m *comm, _ uintptr, out *handle) error {
	return c.allocateWindow(rma.Allocated, size, unit, f, m, out)
}

func (c *call) mpiWinAllocateShared(size, unit int64, f *info, m *comm, _ uintptr, out *handle) error {
	return c.allocateWindow(rma.Shared, size, unit, f, m, out)
}

func (*call) mpiWinCreateDynamic(f *info, m *comm, out *handle) error {
	return newWindow(m, f, rma.Config{Flavor: rma.Dynamic, Unit: 1}, nil, out)
}

func (*call) mpiWinSharedQuery(w *window, rank int, size *int, unit sized, base *uintptr) error {
	memory, step, err := w.Query(rank)
	if err == nil {
		*size, *base = len(memory), addressOf(memory)
		unit.set(step)
	}
	return err
}

func (c *call) mpiWinAttach(w *window, base uintptr, size int64) error {
	if memory, device := c.exposed(1, size); c.err == nil {
		return w.Attach(int64(base), memory, device)
	}
	return c.err
}

func (*call) mpiWinDetach(w *window, base uintptr) error { return w.Detach(int64(base)) }

func (c *call) mpiWinFree(h *handle) error {
	w := c.winAt(0, *h)
	if w == nil {
		return c.err
	}
	refusal := w.CheckEnded()
	if refusal == nil {
		refusal = w.owner().deleteAttrs()
	}
	if refusal != nil {
		return w.RefuseFree(refusal)
	}
	gone, err := w.Free()
	if gone {
		windows.remove(w.handle)
		w.handler.Load().release()
		*h = abiWinNull
	}
	return err
}

func (*call) mpiWinGetGroup(w *window, out *handle) error {
	return publishGroup(*w.Group(), w.session, out)
}

func (*call) mpiWinSetInfo(w *window, f *info) error {
	w.SetHints(f.word)
	return nil
}

func (*call) mpiWinGetInfo(w *window, out *handle) error {
	hints := []hint{memoryKinds()}
	for _, h := range w.Hints() {
		hints = append(hints, hint{h.Key, h.Value})
	}
	return publishInfo(out, hints...)
}

func (*call) mpiWinSetName(w *window, name string) error { return w.setName(name) }

func (c *call) mpiWinGetName(h handle, out text, length *int32) error {
	if h == abiWinNull {
		return store(length, out.set("MPI_WIN_NULL", abiMaxObjectName))
	}
	if w := c.winAt(0, h); w != nil {
		return w.getName(out, length)
	}
	return c.err
}

func (w *window) owner() owner { return owner{tagWin, w.handle, &w.labels} }

func (c *call) mpiWinGetAttr(w *window, key int, out *uintptr, flag *int32) error {
	if key < abiWinBase || key > abiWinModel {
		return c.getAttr(w, key, out, flag)
	}
	*out = [...]uintptr{
		w.base, uintptr(unsafe.Pointer(&w.unit)), uintptr(unsafe.Pointer(&w.size)),
		uintptr(unsafe.Pointer(&w.flavor)), uintptr(unsafe.Pointer(&w.model)),
	}[key-abiWinBase]
	return store(flag, 1)
}
