package mpit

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

// registration is a tool's interest in one type of event. The lock of state guards it.
type registration struct {
	handle    handle
	event     int
	callbacks [len(safeties)]callback
	dropped   uintptr
	missed    int
	busy      int       // callbacks that are running
	onFree    *callback // set once it has been freed
}

type callback struct{ function, data uintptr }

var (
	safeties = [...]int{abiTCbRequireNone, abiTCbRequireMpiRestricted, abiTCbRequireThreadSafe, abiTCbRequireAsyncSignalSafe}
	// registrations is replaced whole, so that a call can see without the lock that there are none.
	registrations atomic.Pointer[[]*registration]
	// eventEpoch is when the clock of the one source reads zero.
	eventEpoch = time.Now()
)

func currentRegistrations() []*registration {
	if list := registrations.Load(); list != nil {
		return *list
	}
	return nil
}

// Observe tells tools of an access that is about to start, and counts what it moves.
func Observe(a mpiio.Access) mpiio.Access {
	total, event, finish := &bytesRead, eventRead, a.Finish
	if a.Write {
		total, event = &bytesWritten, eventWrite
	}
	a.Finish = func(bytes int64) (int64, error) {
		total.Add(uint64(bytes))
		if finish != nil {
			return finish(bytes)
		}
		return bytes, nil
	}
	for _, r := range currentRegistrations() {
		if r.event == event && a.Refusal == nil {
			r.deliver(&eventInstance{[2]int64{a.View.Offset(a.Position), a.Data.Size()}, int64(time.Since(eventEpoch))})
		}
	}
	return a
}

// deliver runs the least demanding callback that is safe enough, without the lock. It asks for
// thread safety only while another of the registration's is running.
func (r *registration) deliver(e *eventInstance) {
	state.Lock()
	level := 0
	if r.busy > 0 {
		level = slices.Index(safeties[:], abiTCbRequireThreadSafe)
	}
	i := slices.IndexFunc(r.callbacks[level:], func(cb callback) bool { return cb.function != 0 })
	if i < 0 || r.onFree != nil || state.users == 0 {
		r.missed += min(level, 1)
		state.Unlock()
		return
	}
	var h handle
	newHandle(&h, e)
	cb, safety, dropped, missed := r.callbacks[level+i], uintptr(safeties[level]), r.dropped, r.missed
	r.busy, r.missed = r.busy+1, 0
	state.Unlock()
	if dropped != 0 && missed > 0 {
		host.Invoke(dropped, [6]uintptr{uintptr(missed), r.handle, 0, safety, cb.data})
	}
	host.Invoke(cb.function, [6]uintptr{h, r.handle, safety, cb.data})
	state.Lock()
	delete(state.handles, h)
	r.busy--
	last := r.busy == 0 && r.onFree != nil
	state.Unlock()
	if last {
		r.callOnFree()
	}
}

func (r *registration) callOnFree() {
	if r.onFree.function != 0 {
		host.Invoke(r.onFree.function, [6]uintptr{r.handle, abiTCbRequireNone, r.onFree.data})
	}
}

func (functions) SourceGetNum(n *int32) int { return store(n, 1) }

func (functions) SourceGetInfo(index int, name *byte, nameLen *int32, desc *byte, descLen, order *int32, rate, limit *int64, hints *handle) int {
	if index != 0 {
		return abiTErrInvalidIndex
	}
	storeString(name, nameLen, "calls")
	storeString(desc, descLen, "The program's own threads, inside their MPI calls.")
	storeOptional(order, abiTSourceUnordered)
	storeOptional(rate, int64(time.Second))
	storeOptional(limit, math.MaxInt64)
	return storeInfo(hints)
}

func (functions) SourceGetTimestamp(index int, out *int64) int {
	if index != 0 {
		return abiTErrInvalidIndex
	}
	return store(out, int64(time.Since(eventEpoch)))
}

func (functions) EventGetNum(n *int32) int { return store(n, int32(len(events))) }

func (functions) EventGetIndex(name *byte, index *int32) int {
	return storeIndex(index, name, events, func(e eventType) string { return e.name })
}

func (functions) EventGetInfo(index int, name *byte, nameLen, verbosity *int32, types *handle, places *int, n *int32,
	enum, hints *handle, desc *byte, descLen, bind *int32,
) int {
	if outside(events, index) {
		return abiTErrInvalidIndex
	}
	storeString(name, nameLen, events[index].name)
	storeString(desc, descLen, events[index].help)
	storeOptional(verbosity, abiTVerbosityUserBasic)
	storeOptional(enum, abiTEnumNull)
	storeOptional(bind, abiTBindNoObject)
	if n != nil && types != nil {
		copy(unsafe.Slice(types, min(max(*n, 0), 2)), []handle{abiCount, abiCount})
	}
	if n != nil && places != nil {
		copy(unsafe.Slice(places, min(max(*n, 0), 2)), []int{0, 8})
	}
	storeOptional(n, 2)
	return storeInfo(hints)
}

func (functions) EventHandleAlloc(index int, _ uintptr, _ handle, out *handle) int {
	if outside(events, index) {
		return abiTErrInvalidIndex
	}
	r := &registration{event: index}
	code := newHandle(out, r)
	if code == 0 {
		r.handle = *out
		registrations.Store(new(append(slices.Clone(currentRegistrations()), r)))
	}
	return code
}

func (functions) EventHandleFree(h handle, data, function uintptr) int {
	return with(h, func(r *registration) int {
		delete(state.handles, h)
		registrations.Store(new(slices.DeleteFunc(slices.Clone(currentRegistrations()), func(other *registration) bool { return other == r })))
		r.onFree = &callback{function, data}
		if r.busy == 0 {
			state.after = r.callOnFree
		}
		return 0
	})
}

func withCallback(h handle, safety int, act func(cb *callback) int) int {
	return with(h, func(r *registration) int {
		if i := slices.Index(safeties[:], safety); i >= 0 {
			return act(&r.callbacks[i])
		}
		return abiTErrInvalid
	})
}

func (functions) EventRegisterCallback(h handle, safety int, _ handle, data, function uintptr) int {
	return withCallback(h, safety, func(cb *callback) int { return store(cb, callback{function, data}) })
}

func (functions) EventSetDroppedHandler(h handle, function uintptr) int {
	return with(h, func(r *registration) int { return store(&r.dropped, function) })
}

func (functions) EventHandleGetInfo(h handle, hints *handle) int {
	return with(h, func(*registration) int { return storeInfo(hints) })
}

func (functions) EventHandleSetInfo(h, _ handle) int {
	return with(h, func(*registration) int { return 0 })
}

func (functions) EventCallbackGetInfo(h handle, safety int, hints *handle) int {
	return withCallback(h, safety, func(*callback) int { return storeInfo(hints) })
}

func (functions) EventCallbackSetInfo(h handle, safety int, _ handle) int {
	return withCallback(h, safety, func(*callback) int { return 0 })
}

func (functions) EventRead(h handle, index int, buf uintptr) int {
	return with(h, func(e *eventInstance) int {
		if outside(e.elements[:], index) {
			return abiTErrInvalidIndex
		}
		return store(Pointer[int64](buf), e.elements[index])
	})
}

func (functions) EventCopy(h handle, buf uintptr) int {
	return with(h, func(e *eventInstance) int { return store(Pointer[[2]int64](buf), e.elements) })
}

func (functions) EventGetTimestamp(h handle, out *int64) int {
	return with(h, func(e *eventInstance) int { return store(out, e.at) })
}

func (functions) EventGetSource(h handle, out *int32) int {
	return with(h, func(*eventInstance) int { return store(out, 0) })
}
