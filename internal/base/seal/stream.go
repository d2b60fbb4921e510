package seal

import (
	"errors"
	"io"
	"slices"
)

// Stream is a sealed stream over one that blocks. One goroutine may read while another writes.
type Stream struct {
	raw io.ReadWriter

	out     *Sealer
	records []byte

	in     *Opener
	part   []byte
	unread []byte // of part
	err    error  // of reading
}

// NewStream is Agree for a stream that blocks.
func (k Key) NewStream(raw io.ReadWriter, theirs Share, secret []byte) (*Stream, error) {
	out, in, err := k.Agree(theirs, secret)
	if err != nil {
		return nil, err
	}
	return &Stream{raw: raw, out: out, in: in}, nil
}

func (s *Stream) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, MaxRecord) {
		s.records = s.out.Append(s.records[:0], chunk)
		if _, err := s.raw.Write(s.records); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

// Read takes nothing from the raw stream beyond the record that it returns bytes of.
func (s *Stream) Read(p []byte) (int, error) {
	for len(p) > 0 && len(s.unread) == 0 && s.err == nil {
		s.unread, s.err = s.readPart()
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, s.err
}

func (s *Stream) readPart() ([]byte, error) {
	s.part = slices.Grow(s.part[:0], s.in.Next())[:s.in.Next()]
	_, err := io.ReadFull(s.raw, s.part)
	if errors.Is(err, io.EOF) && s.in.length > 0 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	plain, _, err := s.in.Open(s.part, nil)
	return plain, err
}
