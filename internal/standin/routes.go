package standin

import (
	"cmp"
	_ "embed"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// defaultTenant owns the requests that name no tenant.
const defaultTenant = "00000000-0000-0000-0000-000000000001"

// Dashboard is the page served for paths outside the API.
const Dashboard = "<!doctype html><title>A stand-in for Queen MQ</title>\n"

// fixedReplies are the routes that keep no state here. Each line has a method,
// a pattern, a status and a body, none with a space in it.
//
//go:embed fixed.txt
var fixedReplies string

// A handler runs under the broker's lock. Its reply is encoded as JSON.
type handler func(*tenant, *http.Request) (status int, reply any)

func (b *Broker) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"POST /api/v1/push":                                   (*tenant).push,
		"POST /api/v1/transaction":                            (*tenant).transaction,
		"GET /api/v1/pop/queue/{queue}":                       b.pop,
		"GET /api/v1/pop/queue/{queue}/partition/{partition}": b.pop,
		"POST /api/v1/ack":                                    (*tenant).ackOne,
		"POST /api/v1/ack/batch":                              (*tenant).ackBatch,
		"POST /api/v1/lease/{lease}/extend":                   (*tenant).extendLease,

		"POST /api/v1/configure":                  (*tenant).configure,
		"GET /api/v1/resources/queues":            (*tenant).listQueues,
		"GET /api/v1/resources/queues/{queue}":    (*tenant).describeQueue,
		"DELETE /api/v1/resources/queues/{queue}": (*tenant).deleteQueue,
		"GET /api/v1/status/queues":               (*tenant).listQueueStatus,
		"GET /api/v1/status/queues/{queue}":       (*tenant).describeQueueStatus,

		"GET /api/v1/consumer-groups":                           (*tenant).listGroups,
		"DELETE /api/v1/consumer-groups/{group}":                (*tenant).deleteGroup,
		"DELETE /api/v1/consumer-groups/{group}/queues/{queue}": (*tenant).deleteGroup,

		"GET /api/v1/messages":                                  (*tenant).listMessages,
		"GET /api/v1/dlq":                                       (*tenant).listDeadLetters,
		"GET /api/v1/messages/{partition}/{transaction}":        (*tenant).getMessage,
		"DELETE /api/v1/messages/{partition}/{transaction}":     (*tenant).deleteDeadLetter,
		"POST /api/v1/messages/{partition}/{transaction}/retry": (*tenant).retryDeadLetter,

		"POST /streams/v1/queries":   (*tenant).registerQuery,
		"POST /streams/v1/state/get": (*tenant).getState,
		"POST /streams/v1/cycle":     (*tenant).cycle,
	} {
		mux.Handle(pattern, b.locked(handle))
	}
	for line := range strings.Lines(fixedReplies) {
		fields := strings.Fields(line)
		status, _ := strconv.Atoi(fields[2])
		mux.HandleFunc(fields[0]+" "+fields[1], func(w http.ResponseWriter, _ *http.Request) {
			respond(w, status, jsontext.Value(fields[3]))
		})
	}
	mux.Handle("GET /auth/login", http.RedirectHandler("/", http.StatusFound))
	mux.HandleFunc("/", fallback)
	return mux
}

func (b *Broker) locked(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := cmp.Or(r.Header.Get("X-Queen-Tenant"), defaultTenant)
		if uuid.Validate(id) != nil {
			respond(w, http.StatusBadRequest, failure{"x-queen-tenant is not a UUID"})
			return
		}
		b.mu.Lock()
		status, reply := handle(b.tenant(id), r)
		b.mu.Unlock()
		respond(w, status, reply)
	}
}

func fallback(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/api/") || (r.Method != http.MethodGet && r.Method != http.MethodHead) {
		respond(w, http.StatusNotFound, jsontext.Value(`{"error":"Not Found","code":"no_such_route"}`))
		return
	}
	w.Header().Set("Content-Type", "text/html")
	_, _ = w.Write([]byte(Dashboard))
}

func respond(w http.ResponseWriter, status int, reply any) {
	if reply == nil {
		w.WriteHeader(status)
		return
	}
	body, err := json.Marshal(reply, lastKeyWins)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

var lastKeyWins = jsontext.AllowDuplicateNames(true)

func decode(r *http.Request, into any) error { return json.UnmarshalRead(r.Body, into, lastKeyWins) }

type failure struct {
	Error string `json:"error"`
}

type outcome struct {
	Success bool `json:"success"`
}

func badRequest(cause string) (int, any) { return http.StatusBadRequest, failure{cause} }

func notFound(what string) (int, any) { return http.StatusNotFound, failure{what + " not found"} }
