package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/launch/daemon"
)

// style is how the ranks' output is shown. In a pattern, Hydra's %r, %g, %p, %h and %t stand for the rank, its
// job counted from 0, its host's number and name, and the time in seconds. %j is the job counted from 1, and %% a %.
type style struct {
	Label     string    // a pattern for the start of each line
	Tag       string    // a pattern that goes before that, with the name of the stream
	Timestamp bool      // goes before both
	Files     [3]string // by stream: a pattern for the path of a copy, or ""
	FilesOnly bool      // a stream that has a file goes only there
	Raw       bool      // unfinished lines are shown as they come
	Only      []int     // the ranks whose output is wanted; nil for all
	Job       string    // the number of a spawned job; the first is 1
}

// literal returns a pattern that stands for text.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// printer writes the ranks' output from a goroutine of its own, so that a slow reader holds up
// the ranks that write, and never the handling of a failure.
type printer struct {
	style
	pieces chan daemon.Message // the daemons' windows keep it from filling
	done   chan struct{}
	err    error

	hosts      []daemon.Host
	start      time.Time
	unfinished [3]int            // by stream: 1 more than the rank that left half a line there, or 0
	shown      [3]map[int][]byte // by stream and rank: what is visible of an unfinished line
	created    map[string]bool
}

// maxRepeated is the longest start of a line that is shown again after another rank has interrupted it.
const maxRepeated = 4 << 10

var streamNames = [...]string{1: "stdout", 2: "stderr"}

// newPrinter starts a printer. It acknowledges each piece through post, and calls onError for its first error.
func newPrinter(s style, hosts []daemon.Host, post func(daemon.Message), onError func(error)) *printer {
	p := &printer{
		style: s, hosts: hosts, start: time.Now(), created: map[string]bool{}, shown: [3]map[int][]byte{1: {}, 2: {}},
		pieces: make(chan daemon.Message, len(hosts)*daemon.Window), done: make(chan struct{}),
	}
	go func() {
		defer close(p.done)
		for m := range p.pieces {
			if err := p.print(m.Body.(daemon.Output), m.From); err != nil && p.err == nil {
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

func (p *printer) print(o daemon.Output, host int) error {
	if o.Notice {
		_, err := stream(o.Stream).Write(p.format(o, ""))
		return err
	}
	if p.Only != nil && !slices.Contains(p.Only, o.Rank) {
		return nil
	}
	if pattern := p.Files[o.Stream]; pattern != "" {
		if err := p.save(p.expand(pattern, o.Rank, host), o.Data); err != nil || p.FilesOnly {
			return err
		}
	}
	_, err := stream(o.Stream).Write(p.format(o, p.prefix(o, host)))
	return err
}

// format puts the prefix before each line, and never lets two ranks share one.
func (p *printer) format(o daemon.Output, prefix string) []byte {
	unfinished := p.unfinished[o.Stream]
	continues := unfinished == o.Rank+1
	data := p.resume(o, continues)
	if len(data) == 0 {
		return nil
	}
	p.unfinished[o.Stream] = 0
	if !bytes.HasSuffix(data, []byte("\n")) {
		p.unfinished[o.Stream] = o.Rank + 1
	}
	if prefix == "" && (unfinished == 0 || continues) {
		return data
	}
	var text []byte
	if unfinished != 0 && !continues {
		text = []byte("\n")
	}
	for line := range bytes.Lines(data) {
		if !continues {
			text = append(text, prefix...)
		}
		text, continues = append(text, line...), false
	}
	return text
}

// resume returns what to write of a piece, and notes what it leaves unfinished. A line that another rank
// has interrupted starts again, so that it still appears whole.
func (p *printer) resume(o daemon.Output, continues bool) []byte {
	shown, data := p.shown[o.Stream][o.Rank], o.Data
	line := data
	if shown != nil && !bytes.Contains(data, []byte("\n")) {
		line = slices.Concat(shown, data)
	}
	line = line[bytes.LastIndexByte(line, '\n')+1:]
	line = line[bytes.LastIndexByte(bytes.TrimRight(line, "\r"), '\r')+1:]
	delete(p.shown[o.Stream], o.Rank)
	if len(line) > 0 && len(line) <= maxRepeated && !p.Raw {
		p.shown[o.Stream][o.Rank] = slices.Clone(line)
	}
	switch {
	case shown == nil || continues || data[0] == '\r':
		return data
	case data[0] == '\n': // the interruption has ended the line
		return data[1:]
	}
	return slices.Concat(shown, data)
}

func (p *printer) prefix(o daemon.Output, host int) (prefix string) {
	if p.Timestamp {
		prefix = "[" + time.Now().Format(time.ANSIC) + "]"
	}
	prefix += p.expand(p.Tag, o.Rank, host)
	if prefix != "" {
		prefix += "<" + streamNames[o.Stream] + ">: "
	}
	return prefix + p.expand(p.Label, o.Rank, host)
}

var placeholder = lazy.Regexp(`%[%rjgpht]`)

func (p *printer) expand(pattern string, rank, host int) string {
	if pattern == "" {
		return ""
	}
	return placeholder().ReplaceAllStringFunc(pattern, func(word string) string {
		switch word[1] {
		case 'r':
			return strconv.Itoa(rank)
		case 'j':
			return cmp.Or(p.Job, "1")
		case 'g':
			if job, err := strconv.Atoi(cmp.Or(p.Job, "1")); err == nil {
				return strconv.Itoa(job - 1)
			}
			return p.Job
		case 'p':
			return strconv.Itoa(host)
		case 'h':
			return p.hosts[host].Name
		case 't':
			return fmt.Sprintf("%.6f", time.Since(p.start).Seconds())
		}
		return "%"
	})
}

// emptyOldFiles precedes all output. A rank that prints nothing must not seem to have printed what it did in an earlier run.
func (p *printer) emptyOldFiles(hostOf []int) {
	both := p.Files[1] + p.Files[2]
	if both == "" || p.Job != "" && !strings.Contains(both, "%j") && !strings.Contains(both, "%g") { // it shares its parent's
		return
	}
	for rank, host := range hostOf {
		for _, pattern := range p.Files {
			if pattern != "" && (p.Only == nil || slices.Contains(p.Only, rank)) {
				_ = os.Truncate(p.expand(pattern, rank, host), 0) // it need not exist, and save reports any other trouble
			}
		}
	}
}

// save opens the file for each piece, since a job may have more ranks than mpirun has descriptors.
func (p *printer) save(path string, data []byte) error {
	mode := os.O_APPEND
	if !p.created[path] {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		p.created[path], mode = true, mode|os.O_CREATE
	}
	file, err := os.OpenFile(path, os.O_WRONLY|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
