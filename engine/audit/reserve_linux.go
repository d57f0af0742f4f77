package audit

import (
	"os"

	"golang.org/x/sys/unix"
)

// reserve asks for room beyond the file's end, which readers do not see.
func reserve(file *os.File, offset, bytes int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, bytes) // The write finds its own room, or fails.
}
