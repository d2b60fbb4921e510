package sm

import (
	"encoding/binary"
)

// A block is a buffer whose owner changes with each packet that is sent in it. The reader then has
// the block's cache lines, and so can fill it with an answer without a miss. A writer that takes a
// ring gets the blocks behind it. Blocks are never returned empty: a writer that holds none uses the pool.
const (
	blockSize  = 32 << 10
	blockCount = 16
	// inBlock is added to the length in a cell whose inline bytes name a block.
	inBlock = 3 << 16
)

// block is an offset in the segment that its low bit names.
type block uint32

const (
	theirBlock block = iota
	ownBlock
)

// blocks is those that a rank holds for one peer, the latest to arrive last. Between them, the two ranks
// have the blocks of at most two rings.
type blocks struct {
	held     [2 * blockCount]block
	count    int
	givingUp bool // this rank has asked for its ring, so it sends none of that ring's blocks again
}

func (s *blocks) push(b block) {
	if !s.givingUp || b&1 != ownBlock {
		s.held[s.count] = b
		s.count++
	}
}

// drop forgets the blocks of one segment.
func (s *blocks) drop(segment block) {
	kept := 0
	for _, b := range s.held[:s.count] {
		if b&1 != segment {
			s.held[kept] = b
			kept++
		}
	}
	s.count = kept
}

func (e *endpoint) memoryOf(b block) []byte {
	if b&1 == ownBlock {
		return e.module.own.memory[b-1:][:blockSize]
	}
	return e.target.memory[b:][:blockSize]
}

func (e *endpoint) takeBlocksOf(ring int) {
	end := queueOffset(ring+1, int(e.target.poolSize))
	for i := range blockCount {
		e.blocks.push(block(end - (i+1)*blockSize))
	}
}

// giveBlock names the latest block in a cell, and returns its memory.
func (e *endpoint) giveBlock(c *cell) []byte {
	e.blocks.count--
	b := e.blocks.held[e.blocks.count]
	binary.NativeEndian.PutUint32(c.inline[:], uint32(b^1))
	return e.memoryOf(b)
}

func blockIn(c *cell) block { return block(binary.NativeEndian.Uint32(c.inline[:])) }
