package daemon

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

// The transcripts in cmd/covey test daemons as processes, on three hosts.

func TestMessagesFindEveryHostOfALargeTree(t *testing.T) {
	for _, radix := range []int{1, 2, 7, 64} {
		setup := Setup{Hosts: make([]Host, 100), Radix: radix}
		var tree []*Daemon
		for host := range setup.Hosts {
			d := New(setup, host, nil)
			if tree = append(tree, d); host > 0 {
				tree[d.parentOf(host)].children[host] = &child{host: host}
			}
		}
		for from := range tree {
			for to := range tree {
				for at, hops := from, 0; at != to; hops++ {
					if c := tree[at].towards(to); c != nil {
						at = c.host
					} else {
						at = tree[at].parentOf(at)
					}
					if hops > len(tree) {
						t.Fatalf("with radix %d, a message from %d never reaches %d", radix, from, to)
					}
				}
			}
		}
	}
}

func TestALinkEndsWithinItsTimeOfSilenceAndNotBefore(t *testing.T) {
	const silence = 30 * time.Second
	synctest.Test(t, func(t *testing.T) {
		aIn, bOut := io.Pipe()
		bIn, aOut := io.Pipe()
		a, b := newLink(aIn, aOut), newLink(bIn, bOut)
		for _, l := range []*link{a, b} {
			go l.read(l, nil)
			go l.watch(silence)
		}
		if time.Sleep(100 * silence); a.alive.Err() != nil || b.alive.Err() != nil {
			t.Fatal("an idle link ended")
		}
		a.end(io.EOF)
		b.end(io.EOF)

		in, out := io.Pipe()
		defer in.Close()
		mute, start := newLink(nil, out), time.Now()
		mute.heard.Store(true)
		if mute.watch(silence); time.Since(start) > silence || time.Since(start) < silence*8/10 {
			t.Errorf("it ended after %v: %v", time.Since(start), context.Cause(mute.alive))
		}
	})
}

func FuzzAnythingFromAnAgentEndsItsLink(f *testing.F) {
	registerBodies()
	stream := bytes.NewBufferString("Welcome\r\n" + strings.Repeat("x", 5000) + "\n" + greeting + "\r\n")
	encoder := gob.NewEncoder(stream)
	if err := errors.Join(encoder.Encode(Message{Body: Output{Data: []byte("text")}}), encoder.Encode(Message{Body: bye{}})); err != nil {
		f.Fatal(err)
	}
	whole := stream.String()
	for _, seed := range []string{whole, whole[:len(whole)-3], greeting + "\n\xff\xff\xff", greetingStart + "0\n", strings.Repeat("\n", 2000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, out := io.Pipe()
		l, messages := newLink(nil, out), 0
		in := bufio.NewReader(strings.NewReader(text))
		if err := awaitGreeting(in); err != nil {
			l.end(err)
		}
		l.read(in, func(Message) { messages++ })
		if err := context.Cause(l.alive); err == nil || text == whole && (messages != 1 || !errors.Is(err, errFinished)) {
			t.Errorf("it ended with %v after %d messages", err, messages)
		}
	})
}

// It is not parallel, since reap takes any child of the process.
func TestWhatAProcessSaidIsHeardBeforeItsExit(t *testing.T) {
	child := exec.Command("true")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	if err := unix.Waitid(unix.P_PID, child.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		t.Fatal(err)
	}
	var heard []string
	d := New(Setup{}, 0, nil)
	d.onExit[child.Process.Pid] = func(syscall.WaitStatus) { heard = append(heard, "exit") }
	d.Do(func() { heard = append(heard, "abort") })
	d.reap()
	if !slices.Equal(heard, []string{"abort", "exit"}) {
		t.Errorf("the daemon heard %v", heard)
	}
}
