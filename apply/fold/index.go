package fold

import (
	"bytes"
	"hash/maphash"
)

var indexSeed = maphash.MakeSeed()

// keyIndex numbers keys from zero, in the order in which they come. Unlike a map
// it allocates nothing for a key, and holds no pointer for the collector to follow.
type keyIndex struct {
	// A slot is empty, or has 32 bits of a key's hash above its number plus one.
	// There is a power of two of them, at most half in use.
	slots []uint64
	// keys holds them all, end to end. Key n ends at ends[n].
	keys []byte
	ends []int
}

// seek returns the slot that has the key, or the empty one that would.
func (x *keyIndex) seek(key []byte) (slot *uint64, hash uint64) {
	hash = maphash.Bytes(indexSeed, key) >> 32
	for mask, i := uint64(len(x.slots)-1), hash; ; i++ {
		if slot = &x.slots[i&mask]; *slot == 0 || *slot>>32 == hash && bytes.Equal(x.key(numberIn(*slot)), key) {
			return slot, hash
		}
	}
}

func numberIn(slot uint64) int { return int(uint32(slot)) - 1 }

func (x *keyIndex) key(n int) []byte {
	if n == 0 {
		return x.keys[:x.ends[0]]
	}
	return x.keys[x.ends[n-1]:x.ends[n]]
}

// find returns the key's number, or -1.
func (x *keyIndex) find(key []byte) int {
	if len(x.slots) == 0 {
		return -1
	}
	slot, _ := x.seek(key)
	return numberIn(*slot)
}

// add returns the key's number, which is the next one if the key is new.
func (x *keyIndex) add(key []byte) int {
	x.reserve(1)
	slot, hash := x.seek(key)
	if *slot == 0 {
		x.keys = append(roomFor(x.keys, len(key)), key...)
		x.ends = append(roomFor(x.ends, 1), len(x.keys))
		*slot = hash<<32 | uint64(len(x.ends))
	}
	return numberIn(*slot)
}

// reserve makes room for that many more keys.
func (x *keyIndex) reserve(keys int) {
	for 2*(len(x.ends)+keys) > len(x.slots) {
		x.grow()
	}
}

func (x *keyIndex) grow() {
	const fewestSlots = 8
	old := x.slots
	x.slots = make([]uint64, max(fewestSlots, 2*len(old)))
	mask := uint64(len(x.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := slot >> 32
		for x.slots[i&mask] != 0 {
			i++
		}
		x.slots[i&mask] = slot
	}
}

// reset forgets the keys, and keeps their room.
func (x *keyIndex) reset() {
	clear(x.slots)
	x.keys, x.ends = x.keys[:0], x.ends[:0]
}
