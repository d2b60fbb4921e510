package btl

// Poster is an Endpoint whose two ranks can write straight to each other's boards: memory that
// each has mapped, that starts as zeros, and that the transport itself leaves alone.
type Poster interface {
	// Boards returns this rank's board, the same for every peer, and the peer's.
	Boards() (own, theirs []byte)
	// Wake follows the atomic store that puts a message of this size on the peer's board, and wakes
	// the peer if it expects one. Only a tool that counts messages needs the size.
	Wake(size int)
	// Expect makes sure that a Wake from any peer ends the engine's next sleep. A source's Arm
	// calls it before its last look at the board.
	Expect()
}
