package identity

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

func TestEachKeyIsFoundByItsWholeHashOnly(t *testing.T) {
	for _, count := range []int{0, 1, 2, 7, 8, 5000} {
		var contents Contents
		for i := range count {
			name := fmt.Sprint("key-", i)
			contents.Keys = append(contents.Keys, &Key{Principal: Principal{Kind: KindKey, Name: name}, SHA256: sha256.Sum256([]byte(name))})
		}
		directory, err := NewDirectory(contents)
		if err != nil {
			t.Fatal(err)
		}
		if found := directory.Key([sha256.Size]byte{}); found != nil {
			t.Fatalf("among %d keys, an empty hash found %s", count, found.Name)
		}
		for i, key := range contents.Keys {
			near := key.SHA256
			near[i%len(near)] ^= 1
			if directory.Key(key.SHA256) != key || directory.Key(near) != nil {
				t.Fatalf("among %d keys, %s is not found by its hash alone", count, key.Name)
			}
		}
	}
}
