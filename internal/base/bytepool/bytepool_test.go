package bytepool_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/errs"
)

func TestSlicesInUseNeverShareMemory(t *testing.T) {
	var pool bytepool.Pool
	var held [50][]byte
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		i, n := random.IntN(len(held)), random.IntN(1<<random.IntN(13))
		if bytes.Count(held[i], []byte{byte(i)}) != len(held[i]) {
			t.Fatalf("a slice of %d bytes was overwritten", len(held[i]))
		}
		pool.Put(held[i])
		if held[i] = pool.Get(n); len(held[i]) != n {
			t.Fatalf("%d bytes for %d", len(held[i]), n)
		}
		copy(held[i], bytes.Repeat([]byte{byte(i)}, n))
	}
}

func TestALongSliceIsReusedUntilItHasBeenIdle(t *testing.T) {
	for _, size := range []int{3 << 20, 9 << 20} {
		synctest.Test(t, func(t *testing.T) {
			var pool bytepool.Pool
			pool.Put(pool.Get(1))
			tryGet := func(n int) []byte {
				b, err := pool.TryGet(n)
				if err != nil {
					t.Fatal(err)
				}
				return b
			}
			for _, get := range []func(int) []byte{pool.Get, tryGet} {
				for round := range byte(10) {
					b := get(size)
					if b[size/2] != round {
						t.Fatalf("round %d got another slice of %d bytes", round, size)
					}
					b[size/2]++
					pool.Put(b)
					time.Sleep(900 * time.Millisecond)
				}
				time.Sleep(2 * time.Second)
				b := get(size)
				if b[size/2] != 0 {
					t.Errorf("an idle slice of %d bytes was kept", size)
				}
				pool.Put(b)
				time.Sleep(3 * time.Second)
			}
		})
	}
}

func TestALackOfMemoryIsAnError(t *testing.T) {
	var pool bytepool.Pool
	if _, err := pool.TryGet(math.MaxInt); !errors.Is(err, errs.NoMem) {
		t.Errorf("got %v", err)
	}
}
