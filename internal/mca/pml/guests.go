package pml

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// ErrLeft is within the error of an operation with a guest that has finalized.
var ErrLeft = errors.New("it has finalized")

// Hosting is a Module whose communicators may hold guests: processes of other jobs. No launcher
// tells of a guest's death, so an operation that depends on one watches it.
type Hosting interface {
	// Doors returns the transports to guests.
	Doors() *btl.Doors
	// Expect lets guests send to communicators that were attached before the module was needed.
	Expect(comms ...*Comm)
	// Welcome opens the doors that some processes need, of whose cards only Proc and Place are
	// known yet. It returns this rank's card.
	Welcome(cards []btl.Card) (btl.Card, error)
	// Meet connects the rank to those of the processes that are guests, until Part or the end of either.
	Meet(cards []btl.Card)
	// Part ends the connection to the members of g that are in no communicator.
	Part(g *group.Group)
	// Leave tells the guests that the rank has finalized. Its request completes when those that
	// are connected have all that was sent to them.
	Leave() *request.Request
	// Guests reports whether any guest is connected.
	Guests() bool
}
