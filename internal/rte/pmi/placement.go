package pmi

import (
	"slices"
	"sort"
)

// Placement says which host each rank is on, as a pattern that repeats until the ranks run out.
// A regular job takes one block, whatever its size. With no block, every rank is on host 0.
type Placement []Block

// Block puts Each consecutive ranks on host First, as many on the next host, and so on, up to
// but not including rank End of the pattern. For example, {0, 2, 6} is hosts 0 0 1 1 2 2.
type Block struct{ First, Each, End int }

// Place returns the placement in which rank r is on hosts[r]. Hosts are numbered from 0.
func Place(hosts []int) Placement {
	var p Placement
	pattern := hosts[:period(hosts)]
	for start, end := 0, 0; start < len(pattern); start = end {
		for end < len(pattern) && pattern[end] == pattern[start] {
			end++
		}
		if last := len(p) - 1; last >= 0 && end-start <= p[last].Each && p.hostIn(last, start) == pattern[start] &&
			p.hostIn(last, start-1) != pattern[start] {
			p[last].End = end
		} else {
			p = append(p, Block{First: pattern[start], Each: end - start, End: end})
		}
	}
	return slices.Clip(p)
}

// period returns the length of the shortest prefix that hosts repeats, by Knuth, Morris and Pratt's table.
func period(hosts []int) int {
	border := make([]int, len(hosts)+1)
	for i, k := 1, 0; i < len(hosts); i++ {
		for k > 0 && hosts[i] != hosts[k] {
			k = border[k]
		}
		if hosts[i] == hosts[k] {
			k++
		}
		border[i+1] = k
	}
	return len(hosts) - border[len(hosts)]
}

func (p Placement) start(block int) int {
	if block == 0 {
		return 0
	}
	return p[block-1].End
}

func (p Placement) hostIn(block, rank int) int {
	return p[block].First + (rank-p.start(block))/p[block].Each
}

// HostOf returns the number of the host that a rank is on.
func (p Placement) HostOf(rank int) int {
	if len(p) == 0 {
		return 0
	}
	rank %= p[len(p)-1].End
	return p.hostIn(sort.Search(len(p), func(i int) bool { return p[i].End > rank }), rank)
}

// RanksOn returns the ranks of a host, in order.
func (j Job) RanksOn(host int) (ranks []int) {
	pattern := j.Placement
	if len(pattern) == 0 {
		pattern = Placement{{0, j.Size, j.Size}}
	}
	for base := 0; base < j.Size; base += pattern[len(pattern)-1].End {
		for i, block := range pattern {
			if host < block.First {
				continue
			}
			first := pattern.start(i) + (host-block.First)*block.Each
			for rank := first; rank < min(first+block.Each, block.End, j.Size-base); rank++ {
				ranks = append(ranks, base+rank)
			}
		}
	}
	return ranks
}

// OneHost reports whether every rank is on the same host.
func (j Job) OneHost() bool {
	for i, block := range j.Placement {
		start := j.start(i)
		if start < j.Size && (block.First != j.HostOf(0) || min(block.End, j.Size)-start > block.Each) {
			return false
		}
	}
	return true
}
