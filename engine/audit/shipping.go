package audit

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// shipping is what a log and its shipper tell each other.
type shipping struct {
	// synced is as far as may be shipped: a power cut could take back what follows.
	synced atomic.Pointer[mark]
	// packed is the number of the last segment that was compressed and indexed, or failed to be.
	packed atomic.Uint32
	// shipped is the number of the last segment that is whole in the depot.
	shipped atomic.Uint32
	expired atomic.Pointer[expiry]
}

// mark is the end of a checkpoint in the newest segment.
type mark struct {
	segment segmentID
	size    int64
	begun   time.Time
	key     ed25519.PublicKey
}

// expiry is a deletion by retention, whose record lies before the mark.
type expiry struct {
	through segmentID
	noted   mark
}

func (l *Log) markOf(s *segment) *mark {
	return &mark{s.chain.last.segment, s.size, s.begun, l.keeper.key.public}
}

func (l *Log) awaitsShipping(id segmentID) bool {
	return l.options.Shipped && id.number > l.shipping.shipped.Load()
}

// nameFile holds the name of a log in a depot.
const nameFile = "name"

// name returns "" for a log that was never shipped.
func (f folder) name() (string, error) {
	content, err := readFile(f, nameFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(content)), err
}

// christen names a log after its host. The random part keeps a new log on that host apart.
func (f folder) christen() (string, error) {
	if name, err := f.name(); name != "" || err != nil {
		return name, err
	}
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s-%s", host, strings.ToLower(rand.Text()[:8]))
	return name, writeBytes(filepath.Join(string(f), nameFile), []byte(name+"\n"))
}
