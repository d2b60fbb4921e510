package daemon

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestASlowReaderGetsAllThatARankWrote(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	forwarded, want := 0, 40<<10
	o := &output{window: make(chan struct{}, 1), wanted: t.Context()}
	o.send = func(body any) {
		if piece := body.(Output); !piece.Notice {
			forwarded += len(piece.Data)
		}
		<-o.window
	}
	o.window <- struct{}{} // the reader has stalled
	fd, err := o.pipe(Output{Stream: 1}, false)
	if err != nil {
		t.Fatal(err)
	}
	child := os.NewFile(uintptr(fd), "a silent child's output")
	defer child.Close()
	if _, err := child.WriteString(strings.Repeat("\n", want)); err != nil {
		t.Fatal(err)
	}
	o.draining.Store(true)
	o.overdue.Store(true)
	<-o.window
	o.drain(0)
	if forwarded != want {
		t.Errorf("%d bytes of %d were forwarded", forwarded, want)
	}
}

func TestAWriterThatOutlastsTheLimitLosesNothing(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var streams [3]strings.Builder
	o := &output{window: make(chan struct{}, 1), wanted: t.Context()}
	o.send = func(body any) {
		piece := body.(Output)
		streams[piece.Stream].Write(piece.Data)
		<-o.window
	}
	fd, err := o.pipe(Output{Stream: 1}, false)
	if err != nil {
		t.Fatal(err)
	}
	drained := make(chan struct{})
	go func() {
		o.drain(10 * time.Millisecond)
		close(drained)
	}()
	child, want := os.NewFile(uintptr(fd), "a child's output"), ""
	for line, after := 0, 0; after < 100; line++ {
		text := fmt.Sprintln(line)
		if _, err := child.WriteString(text); err != nil {
			t.Fatal(err)
		}
		want += text
		select {
		case <-drained:
			after++
		case <-time.After(time.Millisecond):
		}
	}
	child.Close()
	file := regexp.MustCompile(`goes to (.*)`).FindStringSubmatch(streams[2].String())
	if file == nil {
		t.Fatalf("no file is named in %q", streams[2].String())
	}
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		late, _ := os.ReadFile(file[1])
		if streams[1].String()+string(late) == want {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("%q was forwarded, and %q kept", streams[1].String(), late)
		}
	}
}
