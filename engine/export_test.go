package engine

import "time"

// SetPatience shortens the deadline of requests with many objects.
func (s *State) SetPatience(patience time.Duration) { s.patience = patience }
