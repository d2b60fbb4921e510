package capi

// This file has what programs built for Open MPI expect beyond the standard. Only the library of
// that ABI asks for it.

import (
	"slices"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// openMPIThrow is the function of MPI::ERRORS_THROW_EXCEPTIONS in that ABI, and 0 in any other.
var openMPIThrow atomic.Uintptr

// openMPIKeyLength is its MPI_MAX_INFO_KEY. A program could not look up a key that has been cut to that.
const openMPIKeyLength = 36

func (*call) mpiFollowOpenMpi(throw uintptr) error {
	openMPIThrow.Store(throw)
	return nil
}

// mpiOpSetFunction serves MPI::Op::Init, which names the function only once the operation exists.
func (*call) mpiOpSetFunction(o *operation, function uintptr) error {
	if o.function != 0 {
		o.function = function
	}
	return nil
}

// mpiCommSplitHardware serves OMPI_COMM_TYPE_NUMA and its kin.
func (*call) mpiCommSplitHardware(m *comm, hardware string, key int, f *info, out *handle) error {
	if hardware == "Cluster" {
		return m.child(f, out).publish(m.Split(0, key))
	}
	return m.child(f, out).publish(m.SplitByResourceOrAlone(hardware, key))
}

// acceptsAliases reports whether the buffers of a collective call may overlap without MPI_IN_PLACE.
// MPI forbids that, but Open MPI seldom checks, and so programs do it.
func acceptsAliases() bool {
	return openMPIThrow.Load() != 0 && !instance.Checked()
}

// separate makes a call with aliased buffers legal, if Open MPI accepts it, by sending from a copy.
// A persistent call would need a copy at each start, so its buffers must lie as they do in place.
func separate(call *coll.Call, f form) error {
	sends, recvs := []datatype.Buffer{call.Send}, []datatype.Buffer{call.Recv}
	if b := call.Blocks; b != nil && len(b.Send) > 0 {
		sends = b.Send
	}
	if b := call.Blocks; b != nil && len(b.Recv) > 0 {
		recvs = b.Recv
	}
	if !aliased(sends, recvs) || !acceptsAliases() {
		return nil
	}
	if o := call.Operation; call.Send == call.Recv && (o == coll.Reduce || o == coll.Allreduce && call.Send.Size() > call.Unit) {
		return nil // Open MPI refuses these too
	}
	if f.persistent {
		call.Apart = false
		return nil
	}
	for i, block := range sends {
		room, err := bytepool.Make(block.Size())
		if err != nil {
			return err
		}
		sends[i] = datatype.Bytes(room)
		datatype.Copy(sends[i], block)
	}
	if call.Blocks == nil || len(call.Blocks.Send) == 0 {
		call.Send = sends[0]
	}
	return nil
}

// aliased compares each pair of blocks, or in an all-to-all call the two blocks for each peer.
func aliased(sends, recvs []datatype.Buffer) bool {
	for i, send := range sends {
		others := recvs
		if len(sends) == len(recvs) {
			others = recvs[i : i+1]
		}
		if slices.ContainsFunc(others, func(recv datatype.Buffer) bool {
			return datatype.Overlap(send, recv) || send.Size() > 0 && send.Size() <= recv.Size() && send == recv.Slice(0, send.Size())
		}) {
			return true
		}
	}
	return false
}
