package mpi

import (
	"fmt"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// The MPI classes of the errors that this package returns. Test for them with errors.Is.
var (
	ErrArg         error = errs.Arg         // an argument of no other kind is wrong
	ErrBuffer      error = errs.Buffer      // buffers overlap
	ErrComm        error = errs.Comm        // the communicator is freed, or in another collective call
	ErrCount       error = errs.Count       // a length does not fit the call
	ErrDims        error = errs.Dims        // the dimensions of a grid are wrong
	ErrOp          error = errs.Op          // the reduction is nil, or panicked
	ErrProcAborted error = errs.ProcAborted // a peer has failed or cannot be reached
	ErrRank        error = errs.Rank        // a rank is outside the communicator
	ErrRequest     error = errs.Request     // the request or message cannot be used that way
	ErrRoot        error = errs.Root        // a root is outside the communicator
	ErrTag         error = errs.Tag         // a tag is outside 0 to MaxTag
	ErrTopology    error = errs.Topology    // the communicator has no topology
	ErrTruncate    error = errs.Truncate    // a message is longer than its receive buffer
	ErrType        error = errs.Type        // the element type holds pointers, or does not fit the message; a value cannot be encoded
)

// wrap names the call and the rank in err.
func (c *Comm) wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	return c.describe(call, err)
}

// wrapSized is wrap for a call on elements of a size, in which it counts the lengths that err gives.
func (c *Comm) wrapSized(call string, size int, err error) error {
	if err == nil {
		return nil
	}
	return c.describeSized(call, size, err)
}

func (c *Comm) describeSized(call string, size int, err error) error {
	return c.describe(call, errs.InElements(err, size))
}

func (c *Comm) describe(call string, err error) error {
	if name := c.Name(); name != "" {
		call = fmt.Sprintf("%s in %q", call, name)
	}
	return fmt.Errorf("mpi.%s on rank %d: %w", call, c.core().Instance().World().Rank(), err)
}
