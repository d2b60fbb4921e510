//go:build linux && !portable

package shm

import (
	"crypto/rand"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAWakerReachesMoreSleepersThanItsSocketHolds(t *testing.T) {
	var wakers [40]*Waker
	var names [len(wakers)]*WakerName
	for i := range wakers {
		var err error
		names[i] = NameWaker(rand.Text())
		wakers[i], err = NewWaker(names[i])
		if err != nil {
			t.Fatal(err)
		}
		defer wakers[i].Close()
	}
	if err := unix.SetsockoptInt(int(wakers[0].outbox), unix.SOL_SOCKET, unix.SO_SNDBUF, 1); err != nil {
		t.Fatal(err)
	}
	woken := func(w *Waker) bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(w.Inbox), Events: unix.POLLIN}}, 0)
		return n == 1
	}
	for _, name := range names {
		wakers[0].Wake(name)
	}
	for i, w := range wakers {
		before := woken(w)
		w.Drain()
		if !before || woken(w) {
			t.Errorf("waker %d: woken is %v, and %v after a drain", i, before, woken(w))
		}
	}
	for range 1000 { // a full inbox must not hold the sender up
		wakers[0].Wake(names[1])
	}
}
