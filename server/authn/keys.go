package authn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lestrrat-go/jwx/v3/jwk"
	"golang.org/x/time/rate"

	"github.com/mqgate/mqgate/domain/source"
)

const (
	// refreshPeriod bounds how long a key outlives its removal from a URL.
	refreshPeriod = time.Minute
	// Tokens that no key verifies may cause extraFetches at once, and then one
	// per extraFetchPeriod.
	extraFetches     = 3
	extraFetchPeriod = 5 * time.Second
	fetchTimeout     = 5 * time.Second
	maxKeySetBytes   = 1 << 20
)

// key is one that may have signed a token. Its id and algorithm may be empty.
type key struct {
	id, algorithm string
	material      any
}

func (k key) suits(jwt *jwt) bool {
	return (k.id == "" || jwt.keyID == "" || k.id == jwt.keyID) && (k.algorithm == "" || k.algorithm == jwt.algorithm)
}

type keySet struct {
	keys     []key
	document []byte
}

// parseKeySet keeps the public keys for signatures. Issuers list other keys too.
func parseKeySet(document []byte) (*keySet, error) {
	text, err := source.Text(document)
	if err != nil {
		return nil, fmt.Errorf("key set: %w", err)
	}
	set, err := jwk.Parse(text, jwk.WithIgnoreParseError(true))
	if err != nil {
		return nil, fmt.Errorf("key set: %w", err)
	}
	parsed := &keySet{document: document}
	for i := range set.Len() {
		listed, _ := set.Key(i)
		if use, _ := listed.KeyUsage(); use != "" && use != jwk.ForSignature.String() {
			continue
		}
		material, err := jwk.PublicRawKeyOf(listed)
		if _, symmetric := material.([]byte); err != nil || symmetric {
			continue
		}
		usable := key{material: material}
		usable.id, _ = listed.KeyID()
		if algorithm, ok := listed.Algorithm(); ok {
			usable.algorithm = algorithm.String()
		}
		parsed.keys = append(parsed.keys, usable)
	}
	if len(parsed.keys) == 0 {
		return nil, errors.New("key set: it holds no public key for signatures")
	}
	return parsed, nil
}

// remoteKeys follows the key set at a URL. A failed fetch keeps the last keys.
type remoteKeys struct {
	url     string
	log     *slog.Logger
	client  *http.Client
	current atomic.Pointer[keySet]
	extra   *rate.Limiter
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu       sync.Mutex
	fetching chan struct{} // closed when the fetch under way ends; nil between fetches
}

func followKeys(url string, log *slog.Logger) *remoteKeys {
	ctx, stop := context.WithCancel(context.Background())
	r := &remoteKeys{
		url: url,
		log: log,
		client: &http.Client{
			Timeout:       fetchTimeout,
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
			CheckRedirect: refuseDowngrade,
		},
		extra:    rate.NewLimiter(rate.Every(extraFetchPeriod), extraFetches),
		wake:     make(chan struct{}, 1),
		stop:     stop,
		stopped:  make(chan struct{}),
		fetching: make(chan struct{}),
	}
	go r.follow(ctx)
	return r
}

func refuseDowngrade(next *http.Request, via []*http.Request) error {
	if len(via) > 3 || next.URL.Scheme != "https" && next.URL.Host != via[0].URL.Host || via[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("redirected too often, or to plain HTTP")
	}
	return nil
}

func (r *remoteKeys) close() {
	r.stop()
	<-r.stopped
}

func (r *remoteKeys) follow(ctx context.Context) {
	defer close(r.stopped)
	ticker := time.NewTicker(refreshPeriod)
	defer ticker.Stop()
	for {
		r.beginFetch()
		if err := r.fetch(ctx); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot fetch jwks_url; the last keys stay in use", "error", err)
		}
		r.mu.Lock()
		close(r.fetching)
		r.fetching = nil
		r.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-r.wake:
		}
	}
}

// beginFetch marks a periodic fetch as under way too, and lets it stand for one that was asked for.
func (r *remoteKeys) beginFetch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fetching == nil {
		r.fetching = make(chan struct{})
	}
	select {
	case <-r.wake:
	default:
	}
}

// refreshed fetches the keys, or joins a fetch, if the budget allows. It returns
// the newest keys that there are. Those of a joined fetch may be from before the call.
func (r *remoteKeys) refreshed() (_ *keySet, joined bool) {
	r.mu.Lock()
	if joined = r.fetching != nil; !joined && r.extra.Allow() {
		r.fetching = make(chan struct{})
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
	fetching := r.fetching
	r.mu.Unlock()
	if fetching != nil {
		select {
		case <-fetching:
		case <-r.stopped:
		}
	}
	return r.current.Load(), joined
}

func (r *remoteKeys) fetch(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return err
	}
	reply, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d", request.URL.Redacted(), reply.StatusCode)
	}
	document, err := io.ReadAll(http.MaxBytesReader(nil, reply.Body, maxKeySetBytes))
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	if last := r.current.Load(); last != nil && bytes.Equal(last.document, document) {
		return nil
	}
	keys, err := parseKeySet(document)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	r.current.Store(keys)
	return nil
}
