package capi

import (
	"slices"
	"strings"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// info is an MPI_Info. A nil one, which MPI_INFO_NULL gives, reads as empty.
type info struct {
	mu    sync.Mutex
	hints []hint // in the order of their first setting
}

type hint struct{ key, value string }

var infos = table[info]{tag: tagInfo}

func (c *call) info(i int) *info { return c.infoAt(i, c.handle(i)) }

func (c *call) infoAt(i int, h handle) *info {
	switch h {
	case abiInfoNull:
		return nil
	case abiInfoEnv:
		return environmentInfo()
	}
	f := infos.get(h)
	if f == nil {
		c.badHandle(errs.Info, i, h, abiInfoNull, "info object")
	}
	return f
}

// publishInfo gives the program a new info object, which keeps hints.
func publishInfo(out *handle, hints ...hint) (err error) {
	*out, err = infos.add(&info{hints: hints})
	return err
}

// find needs f's mutex.
func (f *info) find(key string) int {
	return slices.IndexFunc(f.hints, func(h hint) bool { return h.key == key })
}

func (f *info) get(key string) (value string, found bool) {
	if f == nil {
		return "", false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := f.find(key); i >= 0 {
		return f.hints[i].value, true
	}
	return "", false
}

// word returns a value without the spaces round it, or "".
func (f *info) word(key string) string {
	value, _ := f.get(key)
	return strings.TrimSpace(value)
}

func (f *info) set(key, value string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := f.find(key); i >= 0 {
		f.hints[i].value = value
	} else {
		f.hints = append(f.hints, hint{key, value})
	}
}

func (f *info) all() []hint {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.hints)
}

// realInfo checks argument 0 of a call that does not take the null info.
func (c *call) realInfo(f *info) bool {
	if f == nil {
		c.badHandle(errs.Info, 0, abiInfoNull, abiInfoNull, "info object")
	}
	return c.err == nil
}

// infoAndKey also checks the key in argument 1.
func (c *call) infoAndKey(f *info, key string) bool {
	if c.realInfo(f) && (key == "" || len(key) >= abiMaxInfoKey) {
		c.fail(errs.InfoKey, 1, "has %d characters, which is not from 1 to %d", len(key), abiMaxInfoKey-1)
	}
	return c.err == nil
}

func (*call) mpiInfoCreate(out *handle) error { return publishInfo(out) }

func (c *call) mpiInfoDup(f *info, out *handle) error {
	if !c.realInfo(f) {
		return c.err
	}
	return publishInfo(out, f.all()...)
}

func (c *call) mpiInfoFree(h *handle) error {
	if *h == abiInfoEnv {
		c.fail(errs.Info, 0, "is MPI_INFO_ENV, which cannot be freed")
	} else if c.realInfo(c.infoAt(0, *h)) {
		infos.remove(*h)
		*h = abiInfoNull
	}
	return c.err
}

func (c *call) mpiInfoSet(f *info, key, value string) error {
	if len(value) > abiMaxInfoVal {
		c.fail(errs.InfoValue, 2, "has %d characters, which is more than %d", len(value), abiMaxInfoVal)
	}
	if c.infoAndKey(f, key) {
		f.set(key, value)
	}
	return c.err
}

func (c *call) mpiInfoDelete(f *info, key string) error {
	if !c.infoAndKey(f, key) {
		return c.err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := f.find(key); i >= 0 {
		f.hints = slices.Delete(f.hints, i, i+1)
	} else {
		c.fail(errs.InfoNokey, 1, "is %q, which is not in the info object", key)
	}
	return c.err
}

// lookUp checks a call that reads a value into room bytes, as argument 2 gave them.
func (c *call) lookUp(f *info, key string, room int, flag *int32) (value string, found bool) {
	if room < 0 {
		c.fail(errs.Arg, 2, "is %d, which is negative", room)
	}
	if c.infoAndKey(f, key) {
		value, found = f.get(key)
		*flag = truth(found)
	}
	return value, found
}

func (c *call) mpiInfoGet(f *info, key string, length int, out text, flag *int32) error {
	if value, found := c.lookUp(f, key, length, flag); found {
		out.set(value, min(length, len(value))+1)
	}
	return c.err
}

func (c *call) mpiInfoGetString(f *info, key string, room *int32, _ uintptr, flag *int32) error {
	if value, found := c.lookUp(f, key, int(*room), flag); found {
		return c.putString(value, 2, room)
	}
	return c.err
}

// putString stores what fits of s in the argument after i, which gave the room, and sets the room
// to what s needs. With no room the string may be null.
func (c *call) putString(s string, i int, room *int32) error {
	if *room < 0 {
		c.fail(errs.Arg, i, "is %d, which is negative", *room)
	} else if *room > 0 {
		if out := c.text(i + 1); c.err == nil {
			out.set(s, min(int(*room), len(s)+1))
		}
	}
	if c.err == nil {
		*room = int32(len(s) + 1)
	}
	return c.err
}

func (c *call) mpiInfoGetValuelen(f *info, key string, length, flag *int32) error {
	if value, found := c.lookUp(f, key, 0, flag); found {
		*length = int32(len(value))
	}
	return c.err
}

func (c *call) mpiInfoGetNkeys(f *info, n *int32) error {
	if c.realInfo(f) {
		*n = int32(len(f.all()))
	}
	return c.err
}

func (c *call) mpiInfoGetNthkey(f *info, n int, out text) error {
	switch hints := f.all(); {
	case !c.realInfo(f):
	case n < 0 || n >= len(hints):
		c.fail(errs.Arg, 1, "is %d, but the info object has %d keys", n, len(hints))
	default:
		out.set(hints[n].key, abiMaxInfoKey)
	}
	return c.err
}
