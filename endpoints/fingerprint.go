package endpoints

import "github.com/zeebo/xxh3"

// The fingerprints of a page are the hashes by which its records are known again. Checkpoints store them.
type fingerprints struct {
	identities []uint64 // each record's key, or else its content
	contents   []uint64
	keysFound  uint64 // a bit for each part of the key that some record has
}

func (p *plan) fingerprint(pg *page) (f fingerprints) {
	f.contents = make([]uint64, len(pg.records))
	if f.identities = f.contents; len(p.keys) > 0 {
		f.identities = make([]uint64, len(pg.records))
	}
	for i, record := range pg.records {
		if f.contents[i] = xxh3.Hash(record); pg.names != nil {
			f.contents[i] = xxh3.HashSeed(pg.names[i], f.contents[i])
		}
		key, found := p.keyOf(pg, i)
		if found == 0 {
			key = f.contents[i]
		}
		f.identities[i], f.keysFound = key, f.keysFound|found
	}
	return f
}

func (p *plan) keyOf(pg *page, i int) (hash, found uint64) {
	for k := range p.keys {
		var value []byte
		if key := &p.keys[k]; !key.IsZero() {
			value = key.Find(pg.records[i])
		} else if pg.names != nil {
			value = pg.names[i]
		}
		if value != nil && value[0] != 'n' {
			found |= 1 << k
		}
		hash = xxh3.HashSeed(value, hash)
	}
	return hash, found
}

// outline is enough for a pointed page with no key and no total: nothing asks but whether it has come before, and how it ends.
func outline(pg *page) fingerprints {
	n := len(pg.records)
	hashes := make([]uint64, n)
	hashes[0], hashes[n-1] = xxh3.Hash(pg.span), xxh3.Hash(pg.records[n-1])
	return fingerprints{identities: hashes, contents: hashes}
}
