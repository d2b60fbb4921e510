package capi

import (
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/libmpi/internal/mpit"
)

// tool runs a function of MPI_T, whose code is the call's result.
func (c *call) tool(function func() int) error {
	c.result = int64(mpit.Run(c.signature().anytime, function))
	return nil
}

func innerComm(h uintptr) *core.Comm {
	if m := commOf(handle(h)); m != nil {
		return m.Comm
	}
	return nil
}

func emptyInfo() (uintptr, error) {
	h, err := infos.add(&info{})
	return uintptr(h), err
}
