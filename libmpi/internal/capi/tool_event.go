package capi

import (
	"math"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/covey-mpi/covey/internal/mpiio"
)

type eventType struct{ name, category, help string }

const (
	eventRead = iota
	eventWrite
)

var events = []eventType{
	eventRead:  {"io_read", "io", "A call starts to read a file. The elements are the offset of its first byte, and its bytes."},
	eventWrite: {"io_write", "io", "A call starts to write a file. The elements are the offset of its first byte, and its bytes."},
}

// eventInstance has a handle while a callback runs.
type eventInstance struct {
	elements [2]int64
	at       int64
}

// registration is a tool's interest in one type of event. It needs the lock of the tools.
type registration struct {
	handle    handle
	event     int
	callbacks [len(safeties)]toolCallback
	dropped   uintptr
	missed    int
	busy      int           // callbacks that are running
	farewell  *toolCallback // set once it has been freed
}

type toolCallback struct{ function, data uintptr }

var (
	safeties = [...]int{abiTCbRequireNone, abiTCbRequireMpiRestricted, abiTCbRequireThreadSafe, abiTCbRequireAsyncSignalSafe}
	// listeners is replaced whole, so that a call can see without the lock that there are none.
	listeners atomic.Pointer[[]*registration]
	// eventEpoch is when the clock of the one source reads zero.
	eventEpoch = time.Now()
)

func currentListeners() []*registration {
	if list := listeners.Load(); list != nil {
		return *list
	}
	return nil
}

// observe tells tools of an access that is about to start, and counts what it moves.
func observe(a mpiio.Access) mpiio.Access {
	total, event, finish := &bytesRead, eventRead, a.Finish
	if a.Write {
		total, event = &bytesWritten, eventWrite
	}
	a.Finish = func(bytes int64) (int64, error) {
		if total.Add(uint64(bytes)); finish != nil {
			return finish(bytes)
		}
		return bytes, nil
	}
	for _, r := range currentListeners() {
		if r.event == event && a.Refusal == nil {
			r.deliver(&eventInstance{[2]int64{a.View.Offset(a.Position), a.Data.Size()}, int64(time.Since(eventEpoch))})
		}
	}
	return a
}

// deliver runs the least demanding callback that is safe enough, without the lock. It asks for
// thread safety only while another of the registration's is running.
func (r *registration) deliver(e *eventInstance) {
	tools.Lock()
	level := 0
	if r.busy > 0 {
		level = slices.Index(safeties[:], abiTCbRequireThreadSafe)
	}
	i := slices.IndexFunc(r.callbacks[level:], func(cb toolCallback) bool { return cb.function != 0 })
	if i < 0 || r.farewell != nil || tools.users == 0 {
		r.missed += min(level, 1)
		tools.Unlock()
		return
	}
	var h handle
	giveHandle(&h, e)
	cb, safety, dropped, missed := r.callbacks[level+i], uintptr(safeties[level]), r.dropped, r.missed
	r.busy, r.missed = r.busy+1, 0
	tools.Unlock()
	if dropped != 0 && missed > 0 {
		host.Invoke(dropped, [6]uintptr{uintptr(missed), uintptr(r.handle), 0, safety, cb.data})
	}
	host.Invoke(cb.function, [6]uintptr{uintptr(h), uintptr(r.handle), safety, cb.data})
	tools.Lock()
	delete(tools.handles, h)
	r.busy--
	last := r.busy == 0 && r.farewell != nil
	tools.Unlock()
	if last {
		r.leave()
	}
}

func (r *registration) leave() {
	if r.farewell.function != 0 {
		host.Invoke(r.farewell.function, [6]uintptr{uintptr(r.handle), abiTCbRequireNone, r.farewell.data})
	}
}

func (*call) mpiTSourceGetNum(n *int32) int { return give(n, 1) }

func (*call) mpiTSourceGetInfo(index int, name *byte, nameRoom *int32, desc *byte, descRoom, order *int32, rate, limit *int64, hints *handle) int {
	if index != 0 {
		return abiTErrInvalidIndex
	}
	offerString(name, nameRoom, "calls")
	offerString(desc, descRoom, "The program's own threads, inside their MPI calls.")
	offer(order, abiTSourceUnordered)
	offer(rate, int64(time.Second))
	offer(limit, math.MaxInt64)
	return offerInfo(hints)
}

func (*call) mpiTSourceGetTimestamp(index int, out *int64) int {
	if index != 0 {
		return abiTErrInvalidIndex
	}
	return give(out, int64(time.Since(eventEpoch)))
}

func (*call) mpiTEventGetNum(n *int32) int { return give(n, int32(len(events))) }

func (*call) mpiTEventGetIndex(name *byte, index *int32) int {
	return giveIndex(index, name, events, func(e eventType) string { return e.name })
}

func (*call) mpiTEventGetInfo(index int, name *byte, nameRoom, verbosity *int32, types *handle, places *int, n *int32,
	enum, hints *handle, desc *byte, descRoom, bind *int32,
) int {
	if outside(events, index) {
		return abiTErrInvalidIndex
	}
	offerString(name, nameRoom, events[index].name)
	offerString(desc, descRoom, events[index].help)
	offer(verbosity, abiTVerbosityUserBasic)
	offer(enum, abiTEnumNull)
	offer(bind, abiTBindNoObject)
	if n != nil && types != nil {
		copy(unsafe.Slice(types, min(max(*n, 0), 2)), []handle{abiCount, abiCount})
	}
	if n != nil && places != nil {
		copy(unsafe.Slice(places, min(max(*n, 0), 2)), []int{0, cCount})
	}
	offer(n, 2)
	return offerInfo(hints)
}

func (*call) mpiTEventHandleAlloc(index int, _ uintptr, _ handle, out *handle) int {
	if outside(events, index) {
		return abiTErrInvalidIndex
	}
	r := &registration{event: index}
	code := giveHandle(out, r)
	if code == 0 {
		r.handle = *out
		listeners.Store(new(append(slices.Clone(currentListeners()), r)))
	}
	return code
}

// with acts on the object of a handle.
func with[T any](h handle, act func(object *T) int) int {
	if object := toolObject[T](h); object != nil {
		return act(object)
	}
	return abiTErrInvalidHandle
}

func (*call) mpiTEventHandleFree(h handle, data, function uintptr) int {
	return with(h, func(r *registration) int {
		delete(tools.handles, h)
		listeners.Store(new(slices.DeleteFunc(slices.Clone(currentListeners()), func(other *registration) bool { return other == r })))
		if r.farewell = (&toolCallback{function, data}); r.busy == 0 {
			tools.after = r.leave
		}
		return 0
	})
}

func withCallback(h handle, safety int, act func(cb *toolCallback) int) int {
	return with(h, func(r *registration) int {
		if i := slices.Index(safeties[:], safety); i >= 0 {
			return act(&r.callbacks[i])
		}
		return abiTErrInvalid
	})
}

func (*call) mpiTEventRegisterCallback(h handle, safety int, _ handle, data, function uintptr) int {
	return withCallback(h, safety, func(cb *toolCallback) int { return give(cb, toolCallback{function, data}) })
}

func (*call) mpiTEventSetDroppedHandler(h handle, function uintptr) int {
	return with(h, func(r *registration) int { return give(&r.dropped, function) })
}

func (*call) mpiTEventHandleGetInfo(h handle, hints *handle) int {
	return with(h, func(*registration) int { return offerInfo(hints) })
}

func (*call) mpiTEventHandleSetInfo(h, _ handle) int {
	return with(h, func(*registration) int { return 0 })
}

func (*call) mpiTEventCallbackGetInfo(h handle, safety int, hints *handle) int {
	return withCallback(h, safety, func(*toolCallback) int { return offerInfo(hints) })
}

func (*call) mpiTEventCallbackSetInfo(h handle, safety int, _ handle) int {
	return withCallback(h, safety, func(*toolCallback) int { return 0 })
}

func (*call) mpiTEventRead(h handle, index int, buf uintptr) int {
	return with(h, func(e *eventInstance) int {
		if outside(e.elements[:], index) {
			return abiTErrInvalidIndex
		}
		return give(optional[int64](buf), e.elements[index])
	})
}

func (*call) mpiTEventCopy(h handle, buf uintptr) int {
	return with(h, func(e *eventInstance) int { return give(optional[[2]int64](buf), e.elements) })
}

func (*call) mpiTEventGetTimestamp(h handle, out *int64) int {
	return with(h, func(e *eventInstance) int { return give(out, e.at) })
}

func (*call) mpiTEventGetSource(h handle, out *int32) int {
	return with(h, func(*eventInstance) int { return give(out, 0) })
}
