package sm

import (
	"encoding/binary"
)

// A block is a buffer that changes hands with the packet in it. Its reader then has its cache
// lines, and so can fill it with an answer without a miss. Each ring brings a few to its writer.
// Nobody gives them back: a writer that holds none uses the pool.
const (
	blockSize  = 32 << 10
	blockCount = 16
	// inBlock is added to the length in a cell whose inline bytes name a block.
	inBlock = 3 << 16
)

// block is an offset in the segment of its holder's peer, or with the low bit set, in its own.
type block uint32

func (e *endpoint) memoryOf(b block) []byte {
	if b&1 != 0 {
		return e.module.own.memory[b-1:][:blockSize]
	}
	return e.target.memory[b:][:blockSize]
}

func (e *endpoint) takeBlocksOf(ring int) {
	end := queueOffset(ring+1, int(e.target.poolSize))
	for i := range blockCount {
		e.blocks = append(e.blocks, block(end-(i+1)*blockSize))
	}
}

// giveBlock names the latest block in a cell, and returns its memory.
func (e *endpoint) giveBlock(c *cell) []byte {
	b := e.blocks[len(e.blocks)-1]
	e.blocks = e.blocks[:len(e.blocks)-1]
	binary.NativeEndian.PutUint32(c.inline[:], uint32(b^1))
	return e.memoryOf(b)
}

func blockIn(c *cell) block { return block(binary.NativeEndian.Uint32(c.inline[:])) }
