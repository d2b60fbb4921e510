// Package smcuda is sm with copies from GPU to GPU. Packets go through sm's own module. A receiver
// maps an allocation of its sender's with CUDA IPC (cache.go), as a rule the sender's staging area (staging.go).
package smcuda

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

var (
	useIPC = &param.Param{
		Name: "btl_smcuda_use_cuda_ipc", Type: param.Bool, Default: "true", Level: param.TunerBasic,
		Help: "Whether ranks on one host copy straight from GPU to GPU. If not, messages pass through the host's memory.",
	}
	stagingSize = &param.Param{
		Name: "btl_smcuda_staging_size", Type: param.Size, Default: "64m", Max: 1<<31 - 1, Level: param.TunerDetail,
		Help: "Bytes that a rank allocates on a GPU for messages to the GPUs of its host. A message that does not fit is mapped where it is.",
	}
	maxMappings = &param.Param{
		Name: "btl_smcuda_max_mappings", Type: param.Size, Default: "0", Max: 1 << 16, Level: param.TunerBasic,
		Help: "How many of a peer's own GPU allocations a rank keeps mapped between messages. Above 0 no message is staged, " +
			"which saves a copy, but CUDA does not define what happens if the peer frees such an allocation.",
	}
	mappingTimeout = &param.Param{
		Name: "btl_smcuda_mapping_timeout_ms", Type: param.Size, Default: "1000", Min: 2, Max: 1 << 30, Level: param.TunerDetail,
		Help: "Milliseconds within which a rank unmaps a peer's GPU allocation that no message has used.",
	}
)

// New describes the transport, given the one for shared memory and the driver.
func New(sm *btl.Component, cuda *accelerator.Component) *btl.Component {
	return &btl.Component{
		Component:   param.Component{Name: "smcuda", Params: []*param.Param{useIPC, stagingSize, maxMappings, mappingTimeout}, Check: cuda.Check},
		Range:       sm.Range,
		Exclusivity: sm.Exclusivity + 1,
		Extends:     sm.Name,
		Open:        func(env btl.Env) (btl.Module, error) { return open(env, sm, cuda) },
	}
}

type module struct {
	btl.Module // sm's, which carries the packets
	env        btl.Env
	driver     accelerator.Module
	copies     accelerator.Queue
	endpoints  []*endpoint
	handles    map[uint64]accelerator.Handle // of this rank's allocations, by ID
	areas      map[*accelerator.Device]*area // nil where there is no memory for one
	expiry     *time.Timer                   // nil unless a mapping is kept
	unmapping  sync.WaitGroup
}

// open cannot know whether the program will use a GPU, so it sets up nothing for one.
func open(env btl.Env, sm *btl.Component, cuda *accelerator.Component) (btl.Module, error) {
	driver, err := cuda.Open()
	if err != nil {
		return nil, err
	}
	m := &module{env: env, Module: env.Base, driver: driver, handles: map[uint64]accelerator.Handle{}, areas: map[*accelerator.Device]*area{}}
	m.copies.Engine = env.Engine
	if m.Module == nil {
		m.Module, err = sm.Open(env)
	}
	return m, err
}

func (m *module) Reach(peer pmi.Proc, address string) (btl.Endpoint, error) {
	if peer == m.env.Self {
		return btl.Endpoint{}, errors.New("a process cannot map its own GPU memory")
	}
	base, err := m.Module.Reach(peer, address)
	if err != nil || !m.env.Params.Bool(useIPC) {
		return base, err
	}
	e := &endpoint{module: m, cache: cache{limit: m.env.Params.Int(maxMappings)}}
	m.endpoints = append(m.endpoints, e)
	base.RDMA, base.Limits.DeviceRDMA = e, true
	return base, nil
}

// expireLater sees to it that unused mappings go. Nothing tells of a peer's free, and its GPU cannot reuse the
// memory while it is mapped here.
func (m *module) expireLater() {
	if m.expiry == nil && slices.ContainsFunc(m.endpoints, func(e *endpoint) bool { return e.cache.expiring() > 0 }) {
		m.expiry = time.AfterFunc(time.Duration(m.env.Params.Int(mappingTimeout))*time.Millisecond/2, m.expire)
	}
}

func (m *module) expire() {
	var expired []*mapping
	m.env.Engine.Lock()
	for _, e := range m.endpoints {
		expired = append(expired, e.cache.expire()...)
	}
	m.expiry = nil
	m.expireLater()
	if expired != nil {
		m.unmapping.Go(func() { unmap(expired) })
	}
	m.env.Engine.Unlock()
}

func (m *module) Close() {
	m.copies.Drain()
	m.unmapping.Wait()
	if m.expiry != nil {
		m.expiry.Stop()
	}
	for _, e := range m.endpoints {
		unmap(e.cache.drop(func(*mapping) bool { return true }))
	}
	if m.env.Base == nil {
		m.Module.Close()
	}
}

// locate returns the allocation that holds all of b.
func (m *module) locate(b []byte) (uintptr, accelerator.Allocation, error) {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	a, err := m.driver.Locate(address)
	if err == nil && (a.Device == nil || address+uintptr(len(b)) > a.Base+a.Size) {
		err = errors.New("the buffer is not within one allocation on a GPU")
	}
	return address, a, err
}

// maxHandles bounds the handles that a rank remembers, since it never hears of a free.
const maxHandles = 1024

func (m *module) export(a accelerator.Allocation) (accelerator.Handle, error) {
	if handle, ok := m.handles[a.ID]; ok {
		return handle, nil
	}
	handle, err := a.Device.Export(a.Base)
	if len(m.handles) == maxHandles {
		clear(m.handles)
	}
	if err == nil {
		m.handles[a.ID] = handle
	}
	return handle, err
}

// endpoint is the btl.RDMA for a peer. It can only get.
type endpoint struct {
	btl.NoAtomics
	module *module
	cache  cache
}

func (*endpoint) Put([]byte, []byte, int64, btl.Completion) error { return errors.ErrUnsupported }

// key names a buffer. A handle stands for a whole allocation, so the buffer is an offset in it.
type key struct {
	Handle                 accelerator.Handle
	ID, Base, Size, Offset uint64
	Lasting                bool // the allocation is a staging area
}

// Both ends are on one host, so a key travels as it lies in memory.
func (k *key) Key() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(k)), unsafe.Sizeof(*k)) }
func (k *key) Release()    {}

func (e *endpoint) Register(b []byte, _ bool) (btl.Region, error) {
	address, a, err := e.module.locate(b)
	if err != nil {
		return nil, err
	}
	if e.cache.limit == 0 {
		if staged := e.module.stage(a.Device, address, len(b)); staged != nil {
			return staged, nil
		}
	}
	return e.module.keyOf(a, address)
}

func (m *module) keyOf(a accelerator.Allocation, address uintptr) (*key, error) {
	handle, err := m.export(a)
	return &key{Handle: handle, ID: a.ID, Base: uint64(a.Base), Size: uint64(a.Size), Offset: uint64(address - a.Base)}, err
}

func (e *endpoint) Get(dst, name []byte, offset int64, done btl.Completion) error {
	var k key
	copy(k.Key(), name)
	address, a, err := e.module.locate(dst)
	if err != nil {
		return err
	}
	source, err := e.cache.acquire(&k, a.Device)
	e.module.expireLater()
	if err != nil {
		return err
	}
	c, err := a.Device.BeginAcross(address, source.address+uintptr(k.Offset)+uintptr(offset), int64(len(dst)))
	if err != nil {
		unmap(e.cache.release(source))
		return err
	}
	e.module.copies.Submit(c, &fetch{endpoint: e, source: source, done: done})
	return nil
}

// fetch is a copy in flight. It ends only once its mapping has gone, since the sender may then free the memory.
type fetch struct {
	endpoint *endpoint
	source   *mapping
	done     btl.Completion

	err      error
	polled   progress.Token // held while a goroutine unmaps
	unmapped atomic.Bool
}

func (f *fetch) Copied(c *accelerator.Copy, err error) {
	c.Free()
	m, dropped := f.endpoint.module, f.endpoint.cache.release(f.source)
	if dropped == nil {
		f.done.Done(err)
		return
	}
	f.err, f.polled = err, m.env.Engine.Enable(f)
	m.unmapping.Go(func() {
		unmap(dropped)
		f.unmapped.Store(true)
	})
}

func (f *fetch) Poll() bool {
	if !f.unmapped.Load() {
		return false
	}
	f.polled.Release()
	f.done.Done(f.err)
	return true
}

func (*fetch) Arm() bool { return false }
func (*fetch) Disarm()   {}
