package progress

import (
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// Each goroutine keeps the lock busy for long enough to earn the bias, and the others then revoke it.
func TestTheLockExcludesWhileItsBiasChangesHands(t *testing.T) {
	e, err := New(Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	if goruntime.BiasID() == 0 || membarrier(registerPrivateExpedited) != 0 {
		t.Skip("the lock is never biased here")
	}
	registered.Store(true)
	const goroutines, locks = 3, 300 * streakForBias
	var count, biased int
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			for i := range locks {
				if i%2 == 0 || !e.LockDirect(goruntime.BiasID()) {
					e.Lock()
				}
				before := count
				if e.word != &e.held {
					biased++
				}
				count = before + 1
				e.Unlock()
			}
		})
	}
	group.Wait()
	if count != goroutines*locks || biased == 0 {
		t.Errorf("%d of %d increments were kept, %d of them under a bias", count, goroutines*locks, biased)
	}
}
