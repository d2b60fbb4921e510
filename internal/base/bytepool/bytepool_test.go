package bytepool_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/covey-mpi/covey/internal/base/bytepool"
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
