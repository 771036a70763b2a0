package job

import (
	"math/rand/v2"
	"testing"
)

func TestACensusCountsAsAMapDoesInLessRoom(t *testing.T) {
	const hashes = 200_000
	c, want, chance := census{}, map[uint64]uint64{}, rand.New(rand.NewPCG(1, 0))
	for range hashes {
		hash := mix(0, chance.Uint64N(hashes/2))
		if got := c.add(hash); got != want[hash] {
			t.Fatalf("%x had come %d times, not %d", hash, want[hash], got)
		}
		want[hash]++
	}
	room := 0
	for _, list := range c {
		room += 8 * cap(list)
	}
	if room > 10*hashes {
		t.Errorf("%d hashes take %d bytes", hashes, room)
	}
}
