package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/covey-mpi/covey/internal/launch/daemon"
)

// style is how the ranks' output is shown.
type style struct {
	tag, label, timestamp bool
	folder                string // for a copy in files, or ""
	filesOnly             bool
	job                   string // the number of a spawned job; the first is 1
}

// printer writes the ranks' output from a goroutine of its own, so that a slow reader holds up
// the ranks that write, and never the handling of a failure.
type printer struct {
	style
	pieces chan daemon.Message // the daemons' windows keep it from filling
	done   chan struct{}
	err    error

	unfinished [3]int // by stream: 1 more than the rank that left half a line there, or 0
	created    map[string]bool
}

var streamNames = [...]string{1: "stdout", 2: "stderr"}

// newPrinter starts a printer. It acknowledges each piece through post, and calls onError for its first error.
func newPrinter(s style, hosts int, post func(daemon.Message), onError func(error)) *printer {
	p := &printer{style: s, pieces: make(chan daemon.Message, hosts*daemon.Window), done: make(chan struct{}), created: map[string]bool{}}
	go func() {
		defer close(p.done)
		for m := range p.pieces {
			if err := p.print(m.Body.(daemon.Output)); err != nil && p.err == nil {
				p.err = fmt.Errorf("cannot write the ranks' output: %w", err)
				onError(p.err)
			}
			post(daemon.Message{From: daemon.Head, To: m.From, Body: daemon.OutputAck{}})
		}
	}()
	return p
}

// finish waits until all is written, or ctx ends.
func (p *printer) finish(ctx context.Context) error {
	close(p.pieces)
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return errors.New("gave up writing the ranks' output")
	}
}

func (p *printer) print(o daemon.Output) error {
	if p.folder != "" {
		if err := p.save(o); err != nil || p.filesOnly {
			return err
		}
	}
	_, err := stream(o.Stream).Write(p.format(o))
	return err
}

// format puts the prefix before each line, and never lets two ranks share one.
func (p *printer) format(o daemon.Output) []byte {
	unfinished, prefix := p.unfinished[o.Stream], p.prefix(o)
	continues := unfinished == o.Rank+1
	p.unfinished[o.Stream] = 0
	if !bytes.HasSuffix(o.Data, []byte("\n")) {
		p.unfinished[o.Stream] = o.Rank + 1
	}
	if prefix == "" && (unfinished == 0 || continues) {
		return o.Data
	}
	var text []byte
	if unfinished != 0 && !continues {
		text = []byte("\n")
	}
	for line := range bytes.Lines(o.Data) {
		if !continues {
			text = append(text, prefix...)
		}
		text, continues = append(text, line...), false
	}
	return text
}

func (p *printer) prefix(o daemon.Output) (prefix string) {
	if p.timestamp {
		prefix = "[" + time.Now().Format(time.ANSIC) + "]"
	}
	if p.tag {
		prefix += fmt.Sprintf("[%s,%d]", cmp.Or(p.job, "1"), o.Rank)
	}
	if prefix != "" {
		prefix += "<" + streamNames[o.Stream] + ">: "
	}
	if p.label {
		prefix += fmt.Sprintf("[%d] ", o.Rank)
	}
	return prefix
}

// save opens the file for each piece, since a job may have more ranks than mpirun has descriptors.
func (p *printer) save(o daemon.Output) error {
	path, mode := filepath.Join(p.folder, cmp.Or(p.job, "1"), fmt.Sprintf("rank.%d", o.Rank), streamNames[o.Stream]), os.O_APPEND
	if !p.created[path] {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		p.created[path], mode = true, os.O_CREATE|os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(o.Data)
	return errors.Join(err, file.Close())
}
