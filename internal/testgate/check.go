package testgate

import (
	"testing"
	"time"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is [Check] for a call with a result: Must(os.ReadFile(path))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Eventually waits until a condition holds. what completes "waiting until ...".
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Moment returns a time between the records before the call and those after it.
// Records tell only the millisecond, and several requests fit into one.
func Moment() string {
	time.Sleep(2 * time.Millisecond)
	defer time.Sleep(2 * time.Millisecond)
	return time.Now().UTC().Format(time.RFC3339Nano)
}

// Pass sleeps in steps, so that other timers get their turn after a pause of the whole machine.
func Pass(span time.Duration) {
	const steps = 40
	for range steps {
		time.Sleep(span / steps)
	}
}
