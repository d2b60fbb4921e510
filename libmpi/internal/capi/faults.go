package capi

import (
	"errors"
	"math"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// This file has the MPIX_ functions of User-Level Failure Mitigation.

func (*call) mpiCommRevoke(m *comm) error { return m.Revoke() }

func (*call) mpiCommIsRevoked(m *comm, flag *int32) error {
	revoked, err := m.Revoked()
	*flag = truth(revoked)
	return err
}

func (*call) mpiCommShrink(m *comm, out *handle) error { return m.child(nil, out).publish(m.Shrink()) }

func (c *call) mpiCommIshrink(m *comm, out, request *handle) error {
	fresh, ref, err := m.Ishrink()
	n := m.child(nil, out)
	n.rankless = true
	if err = n.publish(fresh, err); err != nil && fresh != nil {
		err = errors.Join(err, ref.Free())
	}
	return c.publishTracked(ref, err, request)
}

func (*call) mpiCommAgree(m *comm, flag *int32) error { return m.AgreeFlag(flag) }

func (d *direct) directCommAgree() bool {
	m, flag := commOf(d.handle(0)), output[int32](d, 1)
	if m == nil || flag == nil {
		return false
	}
	touch(uintptr(d.args[1]))
	return d.lock() && unlock(m.Direct().AgreeFlag(flag))
}

func (c *call) mpiCommIagree(m *comm, flag *int32, request *handle) error {
	ref, err := m.IagreeFlag(flag)
	return c.publishTracked(ref, err, request)
}

func (*call) mpiCommGetFailed(m *comm, out *handle) error {
	failed, _, err := m.Failed()
	if err != nil {
		return err
	}
	return publishGroup(failed, m.session, out)
}

func (*call) mpiCommAckFailed(m *comm, wanted int, out *int32) error {
	acked, err := m.AckFailed(wanted)
	if err != nil {
		return err
	}
	return store(out, int32(acked))
}

func (*call) mpiCommFailureAck(m *comm) error {
	_, err := m.AckFailed(math.MaxInt32)
	return err
}

func (*call) mpiCommFailureGetAcked(m *comm, out *handle) error {
	failed, acked, err := m.Failed()
	if err != nil {
		return err
	}
	return publishGroup(failed.Slice(0, acked), m.session, out)
}

// staysPending reports whether a wait has left its request active, because a possible sender was lost.
func staysPending(err error) bool { return err != nil && errs.ClassOf(err) == errs.ProcFailedPending }
