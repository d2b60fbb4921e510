package ob1

import (
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

func (m *module) Storer(proc pmi.Proc) (btl.Storer, int) {
	p := m.peer(proc)
	if m.connect(p) != nil || p.limits.MinFetched == 0 {
		return nil, 0
	}
	storer, _ := p.rdma.(btl.Storer)
	return storer, p.limits.MinFetched
}
