package pmi

import (
	"strconv"
	"sync"
	"testing"
)

// countingService is another launcher, made of a store.
type countingService struct {
	service
	client Client
	gets   int
}

func (s *countingService) Put(key, value string) error { return s.client.Put(key, value) }
func (s *countingService) Fence() error                { return s.client.Fence() }

func (s *countingService) Get(rank int, key string) (string, error) {
	s.gets++
	return s.client.Get(Proc{s.client.Self().Job, uint32(rank)}, key)
}

func TestNoRankReadsEveryOtherUnderAnotherLauncher(t *testing.T) {
	const size = 3000
	for name, hostOf := range map[string]func(int) int{
		"by slot": func(rank int) int { return rank / 100 },
		"by node": func(rank int) int { return rank % 30 },
	} {
		store := NewStore(NewJob(size, false), nil)
		var ranks sync.WaitGroup
		for rank := range size {
			ranks.Go(func() {
				s := &countingService{client: must(store.Join(rank))}
				c := &external{service: s, self: Proc{Rank: uint32(rank)}, size: size}
				host := hostInfo{ID: uint64(1000 - hostOf(rank)), CPUs: strconv.Itoa(rank), Ranks: 1, Quota: 100}
				if hostOf(rank) == 7 {
					host.CPUs = "0-3"
				}
				err := c.mapJob(host)
				if job := c.job; err != nil || s.gets > spanRadix+size/spanRadix || job.HostOf(rank) != hostOf(rank) || len(job.Placement) != 1 ||
					!job.AnyOversubscribed || job.Oversubscribed != (hostOf(rank) == 7) {
					t.Errorf("%s: after %d gets rank %d has %+v, %v", name, s.gets, rank, job, err)
				}
			})
		}
		ranks.Wait()
	}
}
