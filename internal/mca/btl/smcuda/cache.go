package smcuda

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// mapping is a peer's allocation as one of this rank's devices sees it.
type mapping struct {
	id, base, size uint64 // at the peer
	device         *accelerator.Device
	address        uintptr
	err            error // why it could not be mapped, which is not worth asking again
	users          int
	lasting        bool // the peer never frees it, so it does not count against the limit or expire
	recent         bool // it has been used since the last call of expire
}

// cache holds one peer's mappings, the least recently used first. Making one takes far longer
// than most copies.
type cache struct {
	mappings []*mapping
	limit    int
}

// acquire returns the mapping of an allocation, which stays until it is released.
func (c *cache) acquire(k *key, device *accelerator.Device) (*mapping, error) {
	m := &mapping{id: k.ID, base: k.Base, size: k.Size, device: device, lasting: k.Lasting}
	if i := slices.IndexFunc(c.mappings, func(m *mapping) bool { return m.id == k.ID && m.device == device }); i >= 0 {
		m = c.mappings[i]
		c.mappings = slices.Delete(c.mappings, i, i+1)
	} else {
		// Another allocation at these addresses has been freed, and the driver may refuse to map both.
		unmap(c.drop(func(old *mapping) bool {
			return old.id != m.id && old.base < m.base+m.size && m.base < old.base+old.size
		}))
		m.address, m.err = device.Map(k.Handle)
	}
	c.mappings = append(c.mappings, m)
	m.users++
	if m.err != nil {
		unmap(c.release(m))
	}
	return m, m.err
}

// release returns the mappings that are now over the limit, for the caller to unmap.
func (c *cache) release(m *mapping) []*mapping {
	m.users, m.recent = m.users-1, true
	excess := c.expiring() - c.limit
	return c.drop(func(m *mapping) bool {
		if !m.lasting {
			excess--
		}
		return !m.lasting && excess >= 0
	})
}

// expire takes out the mappings that have gone unused since it was last called. The caller unmaps them.
func (c *cache) expire() []*mapping {
	expired := c.drop(func(m *mapping) bool { return !m.recent && !m.lasting })
	for _, m := range c.mappings {
		m.recent = false
	}
	return expired
}

// expiring counts the mappings that are not lasting.
func (c *cache) expiring() (n int) {
	for _, m := range c.mappings {
		if !m.lasting {
			n++
		}
	}
	return n
}

// drop asks of each mapping that is not in use whether it should go, oldest first. It returns those to unmap.
func (c *cache) drop(unwanted func(*mapping) bool) (dropped []*mapping) {
	c.mappings = slices.DeleteFunc(c.mappings, func(m *mapping) bool {
		gone := m.users == 0 && unwanted(m)
		if gone && m.err == nil {
			dropped = append(dropped, m)
		}
		return gone
	})
	return dropped
}

// unmap may wait for the program's kernels, so no usual path calls it with the engine's lock.
func unmap(mappings []*mapping) {
	for _, m := range mappings {
		m.device.Unmap(m.address)
	}
}
