package mapping

import (
	"cmp"
	"fmt"
)

// The most ranks on one host, which is what btl sm can address, and in a job.
const (
	MaxLocal = 1 << 14
	MaxRanks = 1 << 24
)

// ErrTooManyRanks is the error of a job that is past MaxRanks.
var ErrTooManyRanks = fmt.Errorf("the job would have more than the %d ranks that a job can", MaxRanks)

// CheckSize refuses a job that is too large whatever its hosts are like, so that no daemon need start.
func CheckSize(apps []App, policy Policy) error {
	var total int64
	pools, hosts := map[*Pool]bool{}, map[int]bool{}
	for _, app := range apps {
		if app.Ranks != 0 {
			total += int64(app.Ranks)
		} else {
			total += policy.fewestRanks(app.Pool)
		}
		pools[app.Pool] = true
	}
	for pool := range pools {
		for _, allotment := range pool.Allotments {
			hosts[allotment.Host] = true
		}
	}
	if total > MaxRanks {
		return ErrTooManyRanks
	}
	return CheckHosts(len(hosts), total)
}

// CheckHosts refuses more ranks than so many hosts can have.
func CheckHosts(hosts int, ranks int64) error {
	if ranks > int64(hosts)*MaxLocal {
		return fmt.Errorf("%d ranks are too many for the hosts, which have room for %d at most", ranks, int64(hosts)*MaxLocal)
	}
	return nil
}

// fewestRanks returns how many ranks fill a pool whose hosts have one core each.
func (p *Policy) fewestRanks(pool *Pool) (total int64) {
	seen := map[int]bool{}
	for _, allotment := range pool.Allotments {
		switch {
		case p.NoLocal && allotment.Host == 0:
		case p.Rankfile || p.order == bySequence:
			total++
		case p.order != byPattern && p.PerHost == 0:
			total += int64(cmp.Or(allotment.Slots, 1))
		case !seen[allotment.Host]:
			total += int64(cmp.Or(p.PerHost, p.perObject))
		}
		seen[allotment.Host] = true
	}
	return total
}
