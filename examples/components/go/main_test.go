package main

import (
	"testing"

	"github.com/covey-mpi/covey/mpi/mca/mcatest"
)

func TestChain(t *testing.T)  { mcatest.Coll(t, "chain", "coll_chain_segment_size=5000") }
func TestSocket(t *testing.T) { mcatest.BTL(t, "socket") }
