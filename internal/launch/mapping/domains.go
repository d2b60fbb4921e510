package mapping

import "github.com/covey-mpi/covey/internal/rte/hwtopo"

// Domains returns a number for each rank, which it shares with those ranks of its host that are bound
// within the same package and NUMA node. It returns nil if a rank is not so bound, or all have one number.
func (l *Layout) Domains(hosts []Host) []int {
	domainsOfCPUs := make([]map[int]int, len(hosts))
	domains, several := make([]int, len(l.Ranks)), false
	for rank, r := range l.Ranks {
		if len(r.CPUs) == 0 {
			return nil
		}
		if domainsOfCPUs[r.Host] == nil {
			domainsOfCPUs[r.Host] = numberDomains(hosts[r.Host].CPUs)
		}
		domainOf := domainsOfCPUs[r.Host]
		domains[rank] = domainOf[r.CPUs[0]]
		for _, id := range r.CPUs {
			if domainOf[id] != domains[rank] {
				return nil
			}
		}
		several = several || domains[rank] != domains[0]
	}
	if !several {
		return nil
	}
	return domains
}

// numberDomains maps the kernel's number for each processor to that of its domain, from 0.
func numberDomains(cpus hwtopo.Set) map[int]int {
	domainOf, next := map[int]int{}, 0
	for _, pack := range cpus.Split(hwtopo.Package) {
		for _, node := range pack.Split(hwtopo.NUMA) {
			for _, id := range node.IDs() {
				domainOf[id] = next
			}
			next++
		}
	}
	return domainOf
}
