//go:build !linux

package listener

import "time"

// silence is unknown here, so only the timeouts end a body or a reply.
func (*conn) silence(wait) time.Duration { return 0 }
