package wire

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

// Broker is the broker's side of a revocation.
type Broker interface {
	// Connections is up to date but for a moment.
	Connections(ctx context.Context) ([]topology.Connection, error)
	// Consumers may be seconds behind. known is false if the broker cannot tell.
	Consumers(ctx context.Context) (consumers []topology.Consumer, known bool, err error)
	// OwnUsers are those whom the broker lets in without asking.
	OwnUsers(ctx context.Context) ([]string, error)
	Disconnect(ctx context.Context, connection, reason string) error
}

// RevokerOptions configure a [Revoker].
type RevokerOptions struct {
	Gate *engine.Gate
	Log  *slog.Logger
	// Broker may be nil. Then no connection is ever closed, and what follows is not used.
	Broker Broker
	// Account is the broker's user that Broker works as, and Secret its password.
	Account, Secret string
	// Path is the file that keeps the answers across a restart.
	Path string
	// Audit has those that a crash kept from the file.
	Audit *audit.Reader
}

const (
	tick = 250 * time.Millisecond
	// A sweep follows every change at once. Besides, there is one every
	// slowPeriod, or every fastPeriod for rules on the time or the address.
	fastPeriod, slowPeriod = time.Second, 10 * time.Second
	sweepTimeout           = 30 * time.Second
	lookUpTimeout          = 5 * time.Second
	// The file is written at most every savePeriod, and for a fiftieth of the time.
	savePeriod, saveIdleFactor = time.Second, 50
)

// Revoker remembers what the broker was told, and closes the connections for
// which that no longer holds.
type Revoker struct {
	options RevokerOptions
	memory  *memory
	store   *store

	live atomic.Pointer[engine.State]
	// due asks for a sweep at the next tick.
	due       atomic.Bool
	lookingUp singleflight.Group
	warning   sync.Once

	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewRevoker starts a revoker, which waits for its first [Revoker.Activate].
func NewRevoker(ctx context.Context, options RevokerOptions) (r *Revoker, err error) {
	r = &Revoker{options: options, memory: newMemory()}
	if options.Broker == nil {
		return r, nil
	}
	if r.store, r.memory, err = openStore(options.Path, options.Secret); err != nil {
		return nil, err
	}
	if err := r.memory.recall(ctx, options.Audit); err != nil {
		options.Log.ErrorContext(ctx, "cannot read the last answers that RabbitMQ was given from the audit log", "error", err)
	}
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.running.Go(func() { r.keepSweeping(ctx) })
	r.running.Go(func() { r.keepSaving(ctx) })
	return r, nil
}

// Activate tells the revoker of the state that has gone live.
func (r *Revoker) Activate(state *engine.State) {
	r.live.Store(state)
	r.due.Store(true)
}

// Close stops the revoker and saves its memory.
func (r *Revoker) Close() error {
	if r.store == nil {
		return nil
	}
	r.stop()
	r.running.Wait()
	return r.store.save(r.memory)
}

var (
	errNoRoom = &engine.Rejection{Refusal: engine.Unavailable, Limit: "wire_addresses", Message: "too many client addresses"}
	// The service account's connections are never closed, so nobody else may have its name.
	errOwnName = &engine.Rejection{Refusal: "forbidden", Message: "the name is that of mqgate's service account"}
)

// remember notes an answer that was allowed in a state.
func (r *Revoker) remember(state *engine.State, user *identity.User, vhost string, address netip.Addr, a answer) error {
	if r.options.Broker != nil && user.Name == r.options.Account {
		return errOwnName
	}
	now, v := time.Now(), visit{user.Name, vhost}
	if a.About == aboutVhost && !r.memory.admit(v, address, now) && state.Revision.ReadsAddress(input.Wire) {
		return errNoRoom
	}
	if r.store == nil {
		r.warning.Do(func() {
			r.options.Log.Warn("without a [rabbitmq] section, a revocation does not close the connections that are open")
		})
		return nil
	}
	if a.Kind != "" {
		r.memory.note(v, a, now, func() answer { return answer{About: aboutVhost, Forgotten: rulesFor(state, user)} })
	}
	// A user who is not on file would be nobody's to disconnect after a crash.
	if (a.About == aboutUser || !r.memory.hasPassword(user.Name)) && r.memory.logIn(user.Name, r.fingerprint(user), now) {
		_ = r.store.save(r.memory) // keepSaving tries again, and tells.
	}
	if state != r.live.Load() {
		r.due.Store(true) // The sweep for the change may be over already.
	}
	return nil
}

func (r *Revoker) fingerprint(user *identity.User) string {
	return user.Password.Fingerprint(r.store.key)
}

// rulesFor names all that a user's answers depend on, but for time and address.
func rulesFor(state *engine.State, user *identity.User) string {
	principal, _ := json.Marshal(&user.Principal) // as the directory's archive has done
	return fmt.Sprintf("%s %t %x", state.Revision.ID(), state.Directory.OperatorEnabled, sha256.Sum256(principal))
}

// addresses returns those that a visit's connections come from. Where another
// node has admitted them, only the broker knows.
func (r *Revoker) addresses(v visit) ([]netip.Addr, error) {
	addresses := r.memory.addressesOf(v)
	if len(addresses) > 0 || r.options.Broker == nil {
		return addresses, nil
	}
	listed, err, _ := r.lookingUp.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
		defer cancel()
		return r.options.Broker.Connections(ctx)
	})
	if err != nil {
		return nil, &engine.Rejection{Refusal: engine.Unavailable, Message: "the broker did not tell the client's address"}
	}
	for _, connection := range listed.([]topology.Connection) {
		if placeOf(connection).visit == v {
			addresses = append(addresses, connection.Address)
		}
	}
	return addresses, nil
}

func (r *Revoker) keepSweeping(ctx context.Context) {
	sweeper, complain := &sweeper{Revoker: r}, r.complainer(ctx, "cannot check the broker's connections; trying again")
	var last time.Time
	for sleep(ctx, tick) {
		state := r.live.Load()
		if state == nil || r.memory.empty() {
			continue
		}
		period := slowPeriod
		if state.Revision.ReadsClock(input.Wire) || state.Revision.ReadsAddress(input.Wire) {
			period = fastPeriod
		}
		if !r.due.Swap(false) && time.Since(last) < period {
			continue
		}
		last = time.Now()
		err := sweeper.sweep(ctx, r.live.Load())
		if complain(err); err != nil {
			r.due.Store(true)
			sleep(ctx, fastPeriod)
		}
	}
}

func (r *Revoker) keepSaving(ctx context.Context) {
	complain := r.complainer(ctx, "cannot save the answers that RabbitMQ was given; trying again")
	for pause := savePeriod; sleep(ctx, pause); {
		start := time.Now()
		complain(r.store.save(r.memory))
		pause = max(savePeriod, min(saveIdleFactor*time.Since(start), slowPeriod))
	}
}

// complainer returns a function that logs the first error of a run of them.
func (r *Revoker) complainer(ctx context.Context, message string) func(error) {
	failing := false
	return func(err error) {
		if err != nil && !failing && ctx.Err() == nil {
			r.options.Log.ErrorContext(ctx, message, "error", err)
		}
		failing = err != nil
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
