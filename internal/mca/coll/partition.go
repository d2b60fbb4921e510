package coll

// Partition divides ranks into parts, such as their hosts. Parts are numbered in the order of their
// first ranks. It never changes, and a nil one has a single part. Blocks of consecutive ranks, and
// ranks that are dealt round the parts in turn, take no memory for each rank.
type Partition struct {
	size, count int
	// If each is not 0, a part has that many consecutive ranks, of which the first part lacks skip.
	each, skip int
	// list is nil unless the parts follow neither pattern.
	list *partList
}

type partList struct {
	part, index []int32 // by rank
	ranks       []int32 // one part's after another
	starts      []int32 // in ranks, of each part and of their end
	consecutive bool
}

// Blocked returns the partition in which rank r is in part (r+skip)/each. Skip is less than each.
func Blocked(size, each, skip int) *Partition {
	count := (size + skip + each - 1) / each
	if count <= 1 {
		return nil
	}
	return &Partition{size: size, count: count, each: each, skip: skip}
}

// Cyclic returns the partition in which rank r is in part r%count.
func Cyclic(size, count int) *Partition {
	if count >= size {
		return Blocked(size, 1, 0)
	}
	if count == 1 {
		return nil
	}
	return &Partition{size: size, count: count}
}

// PartitionBy returns the partition in which ranks with the same key share a part. It visits every rank.
func PartitionBy[K comparable](size int, key func(rank int) K) *Partition {
	l := &partList{part: make([]int32, size), index: make([]int32, size), consecutive: true}
	numbers := map[K]int32{}
	var lengths []int32
	for rank := range size {
		k := key(rank)
		part, seen := numbers[k]
		if !seen {
			part = int32(len(lengths))
			numbers[k], lengths = part, append(lengths, 0)
		}
		l.part[rank], l.index[rank] = part, lengths[part]
		lengths[part]++
		l.consecutive = l.consecutive && int(part) == len(lengths)-1
	}
	if len(lengths) <= 1 {
		return nil
	}
	each := int(max(lengths[0], lengths[1]))
	for _, regular := range []*Partition{Blocked(size, each, each-int(lengths[0])), Cyclic(size, len(lengths))} {
		if regular.gives(l.part) {
			return regular
		}
	}
	l.ranks, l.starts = make([]int32, size), make([]int32, len(lengths)+1)
	for part, length := range lengths {
		l.starts[part+1] = l.starts[part] + length
	}
	for rank, part := range l.part {
		l.ranks[l.starts[part]+l.index[rank]] = int32(rank)
	}
	return &Partition{size: size, count: len(lengths), list: l}
}

func (p *Partition) gives(parts []int32) bool {
	for rank, part := range parts {
		if p.Of(rank) != int(part) {
			return false
		}
	}
	return true
}

// Count returns the number of parts.
func (p *Partition) Count() int {
	if p == nil {
		return 1
	}
	return p.count
}

// Of returns the part of a rank.
func (p *Partition) Of(rank int) int {
	switch {
	case p == nil:
		return 0
	case p.list != nil:
		return int(p.list.part[rank])
	case p.each > 0:
		return (rank + p.skip) / p.each
	}
	return rank % p.count
}

// Consecutive reports whether taking one part after another keeps the ranks in order.
func (p *Partition) Consecutive() bool {
	return p == nil || p.each > 0 || p.list != nil && p.list.consecutive
}

// Slice returns the partition of size ranks from first.
func (p *Partition) Slice(first, size int) *Partition {
	switch {
	case p == nil:
		return nil
	case p.list != nil:
		return PartitionBy(size, func(i int) int { return p.Of(first + i) })
	case p.each > 0:
		return Blocked(size, p.each, (first+p.skip)%p.each)
	}
	return Cyclic(size, p.count)
}

// The remaining methods need a partition that is not nil.

// Start returns how many ranks the earlier parts have. It also takes Count.
func (p *Partition) Start(part int) int {
	switch {
	case p.list != nil:
		return int(p.list.starts[part])
	case p.each > 0:
		return min(max(part*p.each-p.skip, 0), p.size)
	}
	return part*(p.size/p.count) + min(part, p.size%p.count)
}

// Index returns how many lower ranks share a rank's part.
func (p *Partition) Index(rank int) int {
	switch {
	case p.list != nil:
		return int(p.list.index[rank])
	case p.each > 0:
		return rank - p.Start(p.Of(rank))
	}
	return rank / p.count
}

// Member returns the rank that has an Index in a part.
func (p *Partition) Member(part, index int) int {
	switch {
	case p.list != nil:
		return int(p.list.ranks[p.Start(part)+index])
	case p.each > 0:
		return p.Start(part) + index
	}
	return part + index*p.count
}

// Around returns the ranks that share a rank's part.
func (p *Partition) Around(rank int) *Members {
	part := p.Of(rank)
	return &Members{
		Participants: Participants{Size: p.Start(part+1) - p.Start(part)}, Own: p.Index(rank),
		Rank: func(index int) int { return p.Member(part, index) },
	}
}
