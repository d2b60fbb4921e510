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
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.hints)
}

// realInfo is info for a call that does not take the null one.
func (c *call) realInfo(i int) *info {
	if c.handle(i) == abiInfoNull {
		c.badHandle(errs.Info, i, abiInfoNull, abiInfoNull, "info object")
	}
	return c.info(i)
}

func (c *call) infoKey(i int) string {
	key := c.string(i)
	if key == "" || len(key) >= abiMaxInfoKey {
		c.fail(errs.InfoKey, i, "has %d characters, which is not from 1 to %d", len(key), abiMaxInfoKey-1)
	}
	return key
}

func (*call) mpiInfoCreate(out *handle) error       { return publishInfo(out) }
func (*call) mpiInfoDup(f *info, out *handle) error { return publishInfo(out, f.all()...) }

func (c *call) mpiInfoFree(h *handle) error {
	switch {
	case *h == abiInfoEnv:
		c.fail(errs.Info, 0, "is MPI_INFO_ENV, which cannot be freed")
	case infos.get(*h) == nil:
		c.badHandle(errs.Info, 0, *h, abiInfoNull, "info object")
	default:
		infos.remove(*h)
		*h = abiInfoNull
	}
	return c.err
}

func (*call) mpiInfoSet(f *info, key, value string) error {
	if len(value) > abiMaxInfoVal {
		return errs.New(errs.InfoValue, "value has %d characters, which is more than %d", len(value), abiMaxInfoVal)
	}
	f.set(key, value)
	return nil
}

func (*call) mpiInfoDelete(f *info, key string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := f.find(key)
	if i < 0 {
		return errs.New(errs.InfoNokey, "key is %q, which is not in the info object", key)
	}
	f.hints = slices.Delete(f.hints, i, i+1)
	return nil
}

func (*call) mpiInfoGet(f *info, key string, length int, out text, flag *int32) error {
	value, found := f.get(key)
	if found {
		out.set(value, min(length, len(value))+1)
	}
	return store(flag, truth(found))
}

func (c *call) mpiInfoGetString(f *info, key string, room *int32, _ uintptr, flag *int32) error {
	value, found := f.get(key)
	*flag = truth(found)
	if !found && *room >= 0 {
		return nil
	}
	return c.putString(value, 2, room)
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

func (*call) mpiInfoGetValuelen(f *info, key string, length, flag *int32) error {
	value, found := f.get(key)
	if found {
		*length = int32(len(value))
	}
	return store(flag, truth(found))
}

func (*call) mpiInfoGetNkeys(f *info, n *int32) error { return store(n, int32(len(f.all()))) }

func (*call) mpiInfoGetNthkey(f *info, n int, out text) error {
	hints := f.all()
	if n < 0 || n >= len(hints) {
		return errs.New(errs.Arg, "n is %d, but the info object has %d keys", n, len(hints))
	}
	out.set(hints[n].key, abiMaxInfoKey)
	return nil
}
