package database

import "math/rand/v2"

// SaltRange is one more than the largest salt.
const SaltRange = 1 << 24

// Salt is a random part for a revision or a position that nodes remember. After
// a restore or a failover the database counts on from an earlier number, and a
// plain count would come by the remembered one again, with other data behind it.
func Salt() int64 { return rand.Int64N(SaltRange) } //nolint:gosec // no secret
