package capi

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// labels is the name and the attributes of an object. The zero value has neither.
type labels struct {
	name       string
	attributes map[*keyval]*attribute
	newest     *attribute
}

type attribute struct {
	key          *keyval
	value        uintptr
	older, newer *attribute // of the same object
}

// owner is an object that can have attributes. Its kind is the tag of its table.
type owner struct {
	kind, handle handle
	*labels
}

// attributed is a communicator, a datatype or a window.
type attributed interface{ owner() owner }

// keyval lives until the program has freed it and no attribute uses it.
type keyval struct {
	kind, handle        handle
	copy, delete, extra uintptr
	holds               int
	freed               bool
}

var (
	keyvals = table[keyval]{tag: tagKeyval}
	// labelsMu guards all labels and keyvals. It is never held during a callback, which may call MPI.
	labelsMu labelsLock
)

// labelsLock is a mutex that a direct call can try too, by setting held alone.
type labelsLock struct {
	waiters sync.Mutex
	held    atomic.Bool
}

func (l *labelsLock) Lock() {
	l.waiters.Lock()
	for !l.held.CompareAndSwap(false, true) {
		runtime.Gosched()
	}
}

func (l *labelsLock) Unlock() {
	l.held.Store(false)
	l.waiters.Unlock()
}

// objectName drops trailing spaces, and what does not fit, as the standard asks.
func objectName(name string) string {
	return strings.TrimRight(name[:min(len(name), abiMaxObjectName-1)], " ")
}

func (l *labels) setName(name string) error {
	labelsMu.Lock()
	defer labelsMu.Unlock()
	l.name = objectName(name)
	return nil
}

func (l *labels) getName(out text, length *int32) error {
	labelsMu.Lock()
	defer labelsMu.Unlock()
	*length = out.set(l.name, abiMaxObjectName)
	return nil
}

// createKeyval serves a call whose arguments 0 and 1 are the functions, which may be predefined.
func (c *call) createKeyval(copyFn, deleteFn uintptr, out *int32, extra uintptr) (err error) {
	k := &keyval{kind: c.signature().object, copy: copyFn, delete: deleteFn, extra: extra, holds: 1}
	if k.copy > abiDupFn {
		c.output(0)
	}
	if k.delete != abiNullDeleteFn {
		c.output(1)
	}
	if c.err != nil {
		return c.err
	}
	k.handle, err = keyvals.add(k)
	*out = int32(k.handle)
	return err
}

// keyval finds the key that argument i gave. It needs labelsMu.
func (c *call) keyval(i int, kind handle, key int) *keyval {
	switch k := keyvals.get(handle(key)); {
	case key >= abiTagUb && key <= abiFt, key >= abiWinBase && key <= abiWinModel:
		c.fail(errs.Keyval, i, "is %d, a predefined key that this call cannot take", key)
	case k == nil:
		c.badHandle(errs.Keyval, i, handle(key), abiKeyvalInvalid, "attribute key")
	case k.kind != kind:
		c.fail(errs.Keyval, i, "is %#x, a key for another kind of object", key)
	default:
		return k
	}
	return nil
}

// release needs labelsMu.
func (k *keyval) release() {
	k.holds--
	if k.holds == 0 {
		keyvals.remove(k.handle)
	}
}

func (c *call) freeKeyval(key *int32) error {
	labelsMu.Lock()
	defer labelsMu.Unlock()
	k := c.keyval(0, c.signature().object, int(*key))
	if k == nil {
		return c.err
	}
	// A delete function that frees its key runs once for each object, so a repeat is harmless.
	if !k.freed {
		k.freed = true
		k.release()
	}
	return store(key, abiKeyvalInvalid)
}

// add makes the newest attribute, for a key that has none.
func (l *labels) add(k *keyval, value uintptr) {
	a := &attribute{key: k, value: value, older: l.newest}
	if l.newest != nil {
		l.newest.newer = a
	}
	if l.attributes == nil {
		l.attributes = map[*keyval]*attribute{}
	}
	l.newest, l.attributes[k] = a, a
}

// setAttr, getAttr and deleteAttr serve calls whose argument 1 is the key.
func (c *call) setAttr(object attributed, key int, value uintptr) error {
	o := object.owner()
	labelsMu.Lock()
	defer labelsMu.Unlock()
	k := c.keyval(1, o.kind, key)
	if k == nil {
		return c.err
	}
	k.holds++
	holdValue(value, 1) // first, as the old attribute may have the same value
	if err := o.remove(k); err != nil {
		k.release()
		holdValue(value, -1)
		return err
	}
	o.add(k, value)
	return nil
}

func (c *call) getAttr(object attributed, key int, value *uintptr, flag *int32) error {
	o := object.owner()
	labelsMu.Lock()
	defer labelsMu.Unlock()
	k := c.keyval(1, o.kind, key)
	if c.err != nil {
		return c.err
	}
	a := o.attributes[k]
	*flag = truth(a != nil)
	if a != nil {
		*value = a.value
	}
	return nil
}

func (c *call) deleteAttr(object attributed, key int) error {
	o := object.owner()
	labelsMu.Lock()
	defer labelsMu.Unlock()
	if k := c.keyval(1, o.kind, key); k != nil {
		return o.remove(k)
	}
	return c.err
}

// invoke runs one of a key's functions without labelsMu, which its caller holds.
func (k *keyval) invoke(name string, function uintptr, args [6]uintptr) error {
	labelsMu.Unlock()
	defer labelsMu.Lock()
	return callbackError("attribute "+name, host.Invoke(function, args))
}

// remove deletes an attribute, if there is one and its function agrees. It needs labelsMu.
func (o owner) remove(k *keyval) error {
	if a := o.attributes[k]; a != nil && k.delete != abiNullDeleteFn {
		if err := k.invoke("delete", k.delete, [6]uintptr{uintptr(o.handle), uintptr(k.handle), a.value, k.extra}); err != nil {
			return err
		}
	}
	o.drop(k)
	return nil
}

func (l *labels) drop(k *keyval) {
	a := l.attributes[k]
	if a == nil {
		return
	}
	releaseValue(a.value)
	delete(l.attributes, k)
	if a.older != nil {
		a.older.newer = a.newer
	}
	if a.newer != nil {
		a.newer.older = a.older
	} else {
		l.newest = a.older
	}
	k.release()
}

// deleteAttrs deletes the attributes, newest first, and stops at one whose function fails.
func (o owner) deleteAttrs() error {
	labelsMu.Lock()
	defer labelsMu.Unlock()
	for o.newest != nil {
		if err := o.remove(o.newest.key); err != nil {
			return err
		}
	}
	return nil
}

// copyAttrs gives a duplicate the attributes that their functions copy. After an error it has none.
func (o owner) copyAttrs(duplicate owner) (err error) {
	labelsMu.Lock()
	defer labelsMu.Unlock()
	originals := make([]attribute, 0, len(o.attributes)) // a function may change them
	for a := o.newest; a != nil; a = a.older {
		a.key.holds++
		originals = append(originals, *a)
	}
	for _, a := range slices.Backward(originals) {
		copied := false
		if err == nil {
			a.value, copied, err = a.copy(o.handle)
		}
		if copied {
			holdValue(a.value, 1)
			duplicate.add(a.key, a.value)
		} else {
			a.key.release()
		}
	}
	for err != nil && duplicate.newest != nil {
		if k := duplicate.newest.key; duplicate.remove(k) != nil {
			duplicate.drop(k)
		}
	}
	return err
}

func (a attribute) copy(from handle) (uintptr, bool, error) {
	k := a.key
	if k.copy <= abiDupFn {
		return a.value, k.copy == abiDupFn, nil
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	value, flag := new(uintptr), new(int32)
	err := k.invoke("copy", k.copy, [6]uintptr{uintptr(from), uintptr(k.handle), k.extra, a.value, pin(&pinner, value), pin(&pinner, flag)})
	return *value, err == nil && *flag != 0, err
}
