//go:build linux && !portable

package shm

import "testing"

func TestViewOfALargeTypeAllocatesNothing(t *testing.T) {
	memory := make([]byte, 2<<20)
	if n := testing.AllocsPerRun(10, func() { At[[1 << 20]byte](memory, 8)[1] = 7 }); n != 0 || memory[9] != 7 {
		t.Errorf("it allocates %v times, and stored %d", n, memory[9])
	}
}
