package seal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ends returns the two ends of a connection whose bytes, in both directions, lie in wire.
func ends(secretA, secretB string) (a, b *Stream, wire *bytes.Buffer) {
	keyA, keyB, wire := must(NewKey()), must(NewKey()), new(bytes.Buffer)
	return must(keyA.NewStream(wire, keyB.Share, []byte(secretA))), must(keyB.NewStream(wire, keyA.Share, []byte(secretB))), wire
}

func TestEveryLengthArrivesAndNoneShows(t *testing.T) {
	a, b, wire := ends("secret", "secret")
	for _, n := range []int{0, 1, 15, 16, 17, MaxRecord - 1, MaxRecord, MaxRecord + 1, 3 * MaxRecord} {
		plain := bytes.Repeat([]byte("private "), n)[:n]
		must(a.Write(plain))
		if wire.Len() != Size(n) || bytes.Contains(wire.Bytes(), []byte("private ")) {
			t.Errorf("%d bytes take %d on the wire, or show there", n, wire.Len())
		}
		wire.WriteString("beyond")
		got := make([]byte, n)
		must(io.ReadFull(b, got))
		if !bytes.Equal(got, plain) || string(wire.Next(100)) != "beyond" {
			t.Errorf("%d bytes read wrongly", n)
		}
	}
}

func TestOnlyTheOtherEndWithTheSameSecretCanRead(t *testing.T) {
	a, b, _ := ends("secret", "guess")
	for _, reader := range []*Stream{a, b} {
		must(a.Write([]byte("private")))
		if got, err := io.ReadAll(reader); len(got) > 0 || !errors.Is(err, ErrAltered) {
			t.Errorf("read %q, %v", got, err)
		}
	}
	key := must(NewKey())
	for _, share := range []Share{key.Share, {}} {
		if _, _, err := key.Agree(share, nil); err == nil {
			t.Errorf("the share %x is accepted", share)
		}
	}
}

func TestBothEndsChangeKeysTogether(t *testing.T) {
	a, b, _ := ends("", "")
	for left := range int64(60) {
		a.out.left, b.in.left = left, left
		before := a.out.next
		must(a.Write(make([]byte, 30)))
		must(a.Write(make([]byte, 30)))
		must(io.ReadFull(b, make([]byte, 60)))
		if bytes.Equal(before, a.out.next) {
			t.Errorf("the key has outlived %d bytes", left)
		}
	}
}

func TestALengthOverTheLimitIsRefused(t *testing.T) {
	a, b, wire := ends("", "")
	wire.Write(a.out.seal(nil, []byte{0xff, 0xff, 0xff, 0xff}))
	if _, err := io.ReadAll(b); err == nil || errors.Is(err, ErrAltered) {
		t.Errorf("got %v", err)
	}
}

// The wire has some bytes cut out, and in their place a copy of others, or new ones. Whatever is read
// must come from the records before the first difference, and a whole part that differs is an error.
func FuzzAlteredStreamsGiveNoWrongByte(f *testing.F) {
	const size, record = 10, 10 + overhead
	f.Add(uint8(record), uint8(0), uint8(0), uint8(record), []byte{})        // a replay
	f.Add(uint8(0), uint8(record), uint8(0), uint8(0), []byte{})             // a record is lost
	f.Add(uint8(0), uint8(0), uint8(2*record), uint8(record), []byte{})      // one overtakes
	f.Add(uint8(3*record-1), uint8(1), uint8(0), uint8(0), []byte{})         // the end is cut off
	f.Add(uint8(2*record), uint8(4), uint8(0), uint8(0), []byte{1, 2, 3, 4}) // a length changes
	f.Fuzz(func(t *testing.T, at, cut, from, copied uint8, added []byte) {
		a, b, wire := ends("", "")
		const text = "0123456789abcdefghijABCDEFGHIJ"
		for piece := range slices.Chunk([]byte(text), size) {
			must(a.Write(piece))
		}
		sent := bytes.Clone(wire.Next(wire.Len()))
		span := func(start, n int) []byte { return sent[min(start, len(sent)):min(start+n, len(sent))] }
		altered := slices.Concat(span(0, int(at)), span(int(from), int(copied)), added, span(int(at)+int(cut), len(sent)))
		same := 0
		for same < min(len(sent), len(altered)) && sent[same] == altered[same] {
			same++
		}
		wire.Write(altered)
		got, err := io.ReadAll(b)
		intact := same / record
		if string(got) != text[:intact*size] || (err == nil) != (len(altered) == intact*record) {
			t.Errorf("with %d of %d bytes the same, read %q, %v", same, len(altered), got, err)
		}
		if len(altered) >= (intact+1)*record && !errors.Is(err, ErrAltered) {
			t.Errorf("a whole record that differs gave %v", err)
		}
	})
}
