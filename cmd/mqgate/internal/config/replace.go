package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// replaceFile gives a file new content in one step, durably. A link stays a
// link, and the mode and owner stay too. A new file takes those of model.
func replaceFile(path string, content []byte, model string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path, model = target, target
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	like, err := os.Stat(model)
	if err != nil {
		return err
	}
	// The dot keeps the draft from includes and watchers.
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return withoutPath(err)
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, copyOwner(draft, like), draft.Chmod(like.Mode().Perm()), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	// The change is made, and must be reported, even where folders cannot be synced.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}
