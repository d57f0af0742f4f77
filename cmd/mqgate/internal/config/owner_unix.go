//go:build unix

package config

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// copyOwner keeps a file that root edits readable for the service.
func copyOwner(draft *os.File, like fs.FileInfo) error {
	owner, known := like.Sys().(*syscall.Stat_t)
	if !known {
		return nil
	}
	if err := draft.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return fmt.Errorf("keeping the file's owner: %w; run the command as that owner or as root", withoutPath(err))
	}
	return nil
}
