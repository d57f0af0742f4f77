//go:build !linux

package watch

import "time"

// notifier hears nothing on this system: polling finds every change, and a file
// counts as whole once it stays the same.
type notifier struct{}

func newNotifier() *notifier { return &notifier{} }

func (*notifier) close()                                   {}
func (*notifier) drain() bool                              { return false }
func (*notifier) stamp(state snapshot) snapshot            { return state }
func (*notifier) writing(snapshot) bool                    { return false }
func (*notifier) pollInterval(time.Duration) time.Duration { return pollEvery }
