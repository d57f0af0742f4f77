package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/google/renameio/v2"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/bundle"
)

// ErrNoBundle is the error for a policy that comes as a bundle, before the first has come.
var ErrNoBundle = errors.New("the policy comes as a bundle, and none has been fetched into data_dir yet")

// bundlePath is where the last good bundle is kept. A node reloads when it changes.
func bundlePath(settings *config.Config) string {
	return filepath.Join(settings.DataDir, "bundle.tar.gz")
}

func keptBundle(settings *config.Config) (kept *bundle.Bundle, packed []byte, err error) {
	if packed, err = os.ReadFile(bundlePath(settings)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil, ErrNoBundle
	} else if err != nil {
		return nil, nil, err
	}
	if kept, err = openBundle(settings, packed); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", bundlePath(settings), err)
	}
	return kept, packed, nil
}

func openBundle(settings *config.Config, packed []byte) (*bundle.Bundle, error) {
	keys, err := audit.ReadPublicKeys(settings.Bundle.PublicKey)
	if err != nil {
		return nil, fmt.Errorf("bundle.public_key: %w", err)
	}
	return bundle.Open(packed, keys)
}

func writeBundle(settings *config.Config, packed []byte) error {
	if err := errors.Join(os.MkdirAll(settings.DataDir, 0o700), renameio.WriteFile(bundlePath(settings), packed, 0o600)); err != nil {
		return fmt.Errorf("keeping the bundle: %w", err)
	}
	return nil
}

// archive puts the kept bundle into the audit log. The log reports a failure,
// and the next poll tries again.
func (p *bundlePoller) archive(log *audit.Log) {
	if p.unarchived != nil && log.Archive(audit.ArchiveBundle, strconv.FormatInt(p.kept.Sequence, 10), p.unarchived) == nil {
		p.unarchived = nil
	}
}

// restoreBundle puts back the newest bundle in the audit log that a trusted key
// signed, if the kept one is lost or older. A start would otherwise take any
// bundle that was ever signed.
func (n *Node) restoreBundle(ctx context.Context) error {
	if _, err := os.Stat(AuditDir(n.settings)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// A damaged segment does not stop a start, and the history holds what could be read.
	history, err := audit.NewReader(AuditDir(n.settings)).History(ctx)
	if err != nil {
		n.log.Error("the audit log cannot be read in full: run `mqgate audit verify`", "error", err)
	}
	kept, _, _ := keptBundle(n.settings)
	var newer []int64
	for _, version := range history.Versions(audit.ArchiveBundle) {
		if sequence, err := strconv.ParseInt(version, 10, 64); err == nil && (kept == nil || sequence > kept.Sequence) {
			newer = append(newer, sequence)
		}
	}
	slices.Sort(newer)
	for _, sequence := range slices.Backward(newer) {
		packed, err := history.Content(audit.ArchiveBundle, strconv.FormatInt(sequence, 10))
		if err != nil {
			return err
		}
		if _, err := openBundle(n.settings, packed); err == nil {
			n.log.Warn("the kept bundle was lost or older, and is restored from the audit log", "sequence", sequence)
			return writeBundle(n.settings, packed)
		}
	}
	return nil
}
