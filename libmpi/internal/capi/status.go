package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
)

// status is MPI_Status. Its alignment is 4, so the length is in two halves.
type status struct {
	source, tag, err    int32
	bytesLow, bytesHigh uint32
	cancelled           int32
	_                   [2]int32
}

// status returns nil for MPI_STATUS_IGNORE.
func (c *call) status(i int) *status {
	if c.frame[i] == abiStatusIgnore {
		return nil
	}
	return c.realStatus(i)
}

func (c *call) realStatus(i int) *status { return (*status)(c.output(i)) }

func (*call) statuses(i int) array[status] { return array[status](i) }

// set leaves the error field alone, as the standard asks.
func (s *status) set(from request.Status) {
	if s != nil {
		s.source, s.tag, s.cancelled = from.Source, from.Tag, truth(from.Cancelled)
		s.setBytes(from.Bytes)
	}
}

func (s *status) bytes() int64 { return int64(s.bytesHigh)<<32 | int64(s.bytesLow) }

func (s *status) setBytes(n int64) { s.bytesLow, s.bytesHigh = uint32(n), uint32(n>>32) }

func (s *status) setEmpty() {
	if s != nil {
		*s = status{source: abiAnySource, tag: abiAnyTag}
	}
}

// count returns how many instances of t the message holds, or MPI_UNDEFINED.
func (s *status) count(t *dataType) int64 {
	switch bytes := s.bytes(); {
	case bytes == 0:
		return 0
	case t.Size() == 0 || bytes%t.Size() != 0:
		return abiUndefined
	default:
		return bytes / t.Size()
	}
}

func (*call) mpiGetCount(s *status, t *dataType, count sized) error {
	count.set(s.count(t))
	return nil
}

func (*call) mpiGetElements(s *status, t *dataType, count sized) error {
	elements, whole := t.ElementsIn(s.bytes())
	if !whole {
		elements = abiUndefined
	}
	count.set(elements)
	return nil
}

func (c *call) mpiGetElementsX(s *status, t *dataType, count *int64) error {
	return c.mpiGetElements(s, t, largeOutput(count))
}

func largeOutput(n *int64) sized { return sized{unsafe.Pointer(n), true} }

func (c *call) mpiStatusSetElements(s *status, t *dataType, count int64) error {
	bytes, ok := t.BytesOf(count)
	if !ok {
		c.fail(errs.Count, 2, "is %d, and no message of the datatype has that many elements", count)
		return c.err
	}
	s.setBytes(bytes)
	return nil
}

func (*call) mpiTestCancelled(s *status, flag *int32) error     { return store(flag, s.cancelled) }
func (*call) mpiStatusGetSource(s *status, source *int32) error { return store(source, s.source) }
func (*call) mpiStatusGetTag(s *status, tag *int32) error       { return store(tag, s.tag) }
func (*call) mpiStatusGetError(s *status, code *int32) error    { return store(code, s.err) }

func (*call) mpiStatusSetCancelled(s *status, flag int) error {
	return store(&s.cancelled, truth(flag != 0))
}
func (*call) mpiStatusSetSource(s *status, source int) error { return store(&s.source, int32(source)) }
func (*call) mpiStatusSetTag(s *status, tag int) error       { return store(&s.tag, int32(tag)) }
func (*call) mpiStatusSetError(s *status, code int) error    { return store(&s.err, int32(code)) }

// store is the whole of a call that only sets one output.
func store[T any](out *T, value T) error {
	*out = value
	return nil
}
