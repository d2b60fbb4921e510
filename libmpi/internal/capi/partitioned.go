package capi

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func (c *call) mpiPsendInit(_ uintptr, partitions int, count int64, t *dataType, dest, tag int, m *comm, _ *info, out *handle) error {
	return c.partition(partitions, count, t, dest, tag, m, true, out)
}

func (c *call) mpiPrecvInit(_ uintptr, partitions int, count int64, t *dataType, source, tag int, m *comm, _ *info, out *handle) error {
	return c.partition(partitions, count, t, source, tag, m, false, out)
}

func (c *call) partition(partitions int, count int64, t *dataType, peer, tag int, m *comm, sending bool, out *handle) error {
	total, fits := datatype.Multiply(count, int64(c.length(1)))
	if !fits {
		c.fail(errs.Count, 2, "is %d in each of %d partitions, which is more than memory can hold", count, partitions)
	}
	buf := c.buffer(0, total, t)
	*out = abiRequestNull
	if c.err != nil {
		return c.err
	}
	p, err := m.Partition(buf, partitions, peer, tag, sending)
	if err != nil {
		return err
	}
	*out, err = persistents.add(&tracked{on: c.on, kept: &kept{start: p.Start, free: p.Free, parts: p}})
	if err != nil {
		return errors.Join(err, p.Free())
	}
	return nil
}

// transfer returns the partitioned transfer of the request in argument i.
func (c *call) transfer(i int, t *tracked) *core.Partitioned {
	if t.kept == nil || t.parts == nil {
		c.fail(errs.Request, i, "is %#x, which is no partitioned request", c.address(i))
		return nil
	}
	return t.parts
}

func (c *call) mpiPready(partition int, t *tracked) error {
	if p := c.transfer(1, t); p != nil {
		return p.Ready(partition)
	}
	return c.err
}

func (c *call) mpiPreadyRange(low, high int, t *tracked) error {
	if low > high {
		c.fail(errs.Arg, 0, "is %d, which is above high, %d", low, high)
	}
	for p := c.transfer(2, t); c.err == nil && low <= high; low++ {
		c.err = p.Ready(low)
	}
	return c.err
}

func (c *call) mpiPreadyList(_ int, partitions array[int32], t *tracked) error {
	list := partitions.slice(c, c.length(0))
	for p := c.transfer(2, t); c.err == nil && len(list) > 0; list = list[1:] {
		c.err = p.Ready(int(list[0]))
	}
	return c.err
}

func (c *call) mpiParrived(t *tracked, partition int, flag *int32) error {
	if t == nullRequest {
		return store(flag, 1)
	}
	p := c.transfer(0, t)
	if p == nil {
		return c.err
	}
	arrived, err := p.Arrived(partition)
	*flag = truth(arrived)
	return err
}
