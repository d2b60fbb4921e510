package sm

const boardSize = 512 << 10

func (e *endpoint) Boards() (own, theirs []byte) { return e.module.own.board[:], e.target.board[:] }

func (e *endpoint) Wake(int) {
	if e.target.asleep.Load() != 0 {
		e.wake()
	}
}

func (e *endpoint) Expect() { e.module.own.asleep.Store(1) }
