package bml

import (
	"encoding/binary"
	"strings"

	"github.com/covey-mpi/covey/internal/mca/btl"
)

// Contact is what an external peer needs in order to reach a rank. Zero bytes may follow it, so that
// many can form the rows of a table.
type Contact []byte

const secretSize = 16

// Where each field of a Contact starts.
const (
	localityAt  = 0
	hostAt      = localityAt + 8
	secretAt    = hostAt + 4            // it admits a peer to this rank, and gives no way into the rest of its job
	addressesAt = secretAt + secretSize // a line for the range Host, and perhaps one for Network
)

func newContact(locality uint64, host int, secret [secretSize]byte, addresses []string) Contact {
	c := binary.LittleEndian.AppendUint64(nil, locality)
	c = binary.LittleEndian.AppendUint32(c, uint32(host))
	return append(append(c, secret[:]...), strings.Join(addresses, "\n")...)
}

// Host returns the number of the rank's host in its own job.
func (c Contact) Host() int { return int(binary.LittleEndian.Uint32(c[hostAt:])) }

func (c Contact) locality() uint64 { return binary.LittleEndian.Uint64(c[localityAt:]) }

func (c Contact) secret() [secretSize]byte { return [secretSize]byte(c[secretAt:]) }

func (c Contact) address(r btl.Range) string {
	host, network, _ := strings.Cut(strings.TrimRight(string(c[addressesAt:]), "\x00"), "\n")
	if r == btl.Host {
		return host
	}
	return network
}
