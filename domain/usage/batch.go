package usage

import (
	"crypto/rand"
	"fmt"
)

// SenderLength is how much of a batch's id names its sender. Digits follow.
const SenderLength = 32

// BatchIDs names the batches of one sender, so that they sort in the order of
// sending. A store can so tell each sender's last, which may still come again.
type BatchIDs struct {
	sender [SenderLength / 2]byte
	count  int64
}

// Next returns an id that no batch has had.
func (b *BatchIDs) Next() string {
	if b.count++; b.count == 1 {
		_, _ = rand.Read(b.sender[:]) // It never fails.
	}
	return fmt.Sprintf("%x%012d", b.sender, b.count)
}
