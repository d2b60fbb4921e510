package ob1

import (
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

func (m *module) Poster(proc pmi.Proc) btl.Poster {
	p := m.peer(proc)
	if proc.Job != m.job || m.connect(p) != nil { // a guest's memory goes when it exits
		return nil
	}
	poster, _ := p.endpoint.(btl.Poster)
	return poster
}
