// Package seal encrypts and authenticates a stream of bytes, for btl tcp and for ports. It imports
// only the standard library.
//
// Each side makes an X25519 key for one connection and sends the public half. The caller's handshake
// signs both halves with a shared secret. HKDF-SHA-256 then derives a key for each direction from the
// Diffie-Hellman result and that secret, so someone who only listens learns nothing even from the secret.
//
// The stream is a series of records. A record has two parts, each sealed by AES-128-GCM: its length in
// 4 little-endian bytes, then that many bytes. The length has its own tag so that a change to it is an
// error at once, and not a wait for bytes that never come. A part's nonce is the count of parts before
// it, which is not sent, so a part that is repeated, dropped or moved fails to open.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// MaxRecord is the most bytes that a record carries.
	MaxRecord = 64 << 10

	keySize    = 16
	tagSize    = 16
	lengthSize = 4
	overhead   = lengthSize + 2*tagSize

	// keyLifetime is how many sealed bytes one key serves, after which both sides derive the next.
	// TLS 1.3 allows AES-GCM about five times as many.
	keyLifetime = 64 << 30
)

// ErrAltered is the error of a part that fails to open.
var ErrAltered = errors.New("data failed authentication: it was changed, replayed or reordered on the network")

// Share is the public half of a Key.
type Share [32]byte

// Key is one side's key for one connection.
type Key struct {
	Share   Share
	private *ecdh.PrivateKey
}

// NewKey returns a random key.
func NewKey() (Key, error) {
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return Key{}, err
	}
	return Key{Share(private.PublicKey().Bytes()), private}, nil
}

// Agree returns the two directions of the connection with the owner of another share.
func (k Key) Agree(theirs Share, secret []byte) (*Sealer, *Opener, error) {
	if theirs == k.Share { // both directions would have one key
		return nil, nil, errors.New("the other end has sent back this end's key")
	}
	public, err := ecdh.X25519().NewPublicKey(theirs[:])
	if err != nil {
		return nil, nil, err
	}
	shared, err := k.private.ECDH(public)
	if err != nil {
		return nil, nil, err
	}
	out, in := new(Sealer), new(Opener)
	err = errors.Join(
		out.derive(shared, secret, fmt.Sprintf("covey records %x %x", k.Share, theirs)),
		in.derive(shared, secret, fmt.Sprintf("covey records %x %x", theirs, k.Share)))
	return out, in, err
}

// direction is the state that the two ends of one direction keep in step.
type direction struct {
	aead  cipher.AEAD
	next  []byte // what the next key is derived from
	left  int64  // bytes until then
	parts uint64
	nonce [12]byte
}

func (d *direction) derive(secret, salt []byte, label string) error {
	keys, err := hkdf.Key(sha256.New, secret, salt, label, keySize+sha256.Size)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(keys[:keySize])
	if err != nil {
		return err
	}
	d.aead, err = cipher.NewGCM(block)
	d.next, d.left = keys[keySize:], keyLifetime
	return err
}

// advance sets the key and the nonce for a part that holds n bytes.
func (d *direction) advance(n int) {
	if d.left <= 0 {
		if err := d.derive(d.next, nil, "covey next key"); err != nil {
			panic(err) // it has worked before, with the same sizes
		}
	}
	d.left -= int64(n + tagSize)
	binary.LittleEndian.PutUint64(d.nonce[:], d.parts)
	d.parts++
}

// Sealer makes records.
type Sealer struct {
	direction
	length [lengthSize]byte
}

// Size returns how many bytes Append adds for n.
func Size(n int) int { return n + (n+MaxRecord-1)/MaxRecord*overhead }

// Append adds plain to dst, in as few records as hold it. The two must not overlap.
func (s *Sealer) Append(dst, plain []byte) []byte {
	for len(plain) > 0 {
		n := min(len(plain), MaxRecord)
		binary.LittleEndian.PutUint32(s.length[:], uint32(n))
		dst = s.seal(s.seal(dst, s.length[:]), plain[:n])
		plain = plain[n:]
	}
	return dst
}

func (s *Sealer) seal(dst, plain []byte) []byte {
	s.advance(len(plain))
	return s.aead.Seal(dst, s.nonce[:], plain, nil)
}

// Opener reads records, one part at a time. It is of no use after an error.
type Opener struct {
	direction
	length int // of the record whose first part has been opened, or 0
}

// Next returns the size of the next part.
func (o *Opener) Next() int {
	if o.length == 0 {
		return lengthSize + tagSize
	}
	return o.length + tagSize
}

// Open takes the next part, and returns the bytes of the stream that it holds: none, if it is a length.
// They are at the start of room if they fit there, as direct reports, and otherwise overwrite part.
// Bytes that fail to open are left in neither.
func (o *Opener) Open(part, room []byte) (plain []byte, direct bool, err error) {
	direct = 0 < o.length && o.length <= len(room)
	if !direct {
		room = part
	}
	o.advance(len(part) - tagSize)
	plain, err = o.aead.Open(room[:0], o.nonce[:], part, nil)
	if err != nil {
		return nil, false, ErrAltered
	}
	if o.length > 0 {
		o.length = 0
		return plain, direct, nil
	}
	length := binary.LittleEndian.Uint32(plain)
	if length == 0 || length > MaxRecord {
		return nil, false, fmt.Errorf("a record has %d bytes, and not from 1 to %d", length, MaxRecord)
	}
	o.length = int(length)
	return nil, false, nil
}
