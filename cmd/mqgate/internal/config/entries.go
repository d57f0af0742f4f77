package config

import (
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/source"
)

// ScopeOperator is the scope of a key that belongs to no tenant.
const ScopeOperator = "operator"

// claims holds where each value that must be unique was first used.
type claims[T comparable] map[T]source.Position

func (c claims[T]) claim(s *section, key string, value T, what string) {
	var unset T
	if first, taken := c[value]; taken && value != unset {
		s.fail(key, "%s is already used at %s", what, first)
		return
	}
	c[value] = s.at(key)
}

func claimName(s *section, names claims[string]) string {
	s.require("name")
	name := s.label("name")
	names.claim(s, "name", name, `"`+name+`"`)
	return name
}

// entries reads users, plans, tenants and keys, which may refer to each other across files.
type entries struct {
	*identity.Contents
	plans   map[string]*identity.Plan
	tenants map[string]*identity.Tenant

	userNames, planNames, tenantNames, tenantIDs, keyNames claims[string]
	keyHashes                                              claims[[sha256.Size]byte]
	// patterns saves compiling the few patterns that all users share again and again.
	patterns map[string]identity.Pattern
}

func (l *loader) readEntries(tops []*section) {
	keys := 0
	for _, top := range tops {
		if list := top.table.Get("keys"); list != nil {
			keys += len(list.Items)
		}
	}
	e := entries{
		Contents: &l.contents,
		plans:    map[string]*identity.Plan{}, tenants: map[string]*identity.Tenant{}, patterns: map[string]identity.Pattern{},
		userNames: claims[string]{}, planNames: claims[string]{}, tenantNames: claims[string]{}, tenantIDs: claims[string]{},
		keyNames: make(claims[string], keys), keyHashes: make(claims[[sha256.Size]byte], keys),
	}
	for _, top := range tops {
		top.each("users", e.readUser)
		e.readPlans(top.section("plans"))
	}
	for _, top := range tops {
		top.each("tenants", e.readTenant)
	}
	for _, top := range tops {
		top.each("keys", e.readKey)
	}
}

func (e *entries) readPlans(plans *section) {
	if plans.table == nil {
		return
	}
	for _, value := range plans.table.Items {
		name := value.Key
		if value.Kind != document.Table || name == "" {
			plans.failAt(value, name, "want a section with the plan's name, as in [plans.pro]")
			continue
		}
		plans.checkLabel(value, name, name)
		e.planNames.claim(plans, name, name, "the name")
		e.plans[name] = readPlan(plans.child(plans.qualified(name), value), name)
		e.Plans = append(e.Plans, e.plans[name])
	}
}

func readPlan(s *section, name string) *identity.Plan {
	defer s.close()
	limit := func(key string) int64 { return s.integer(key, identity.Unlimited, 0, identity.Unlimited) }
	return &identity.Plan{
		Name:                  name,
		Features:              s.list("features"),
		Requests:              readRate(s, "requests_per_second", "request_burst"),
		Messages:              readRate(s, "messages_per_second", "message_burst"),
		MonthlyMessages:       limit("monthly_messages"),
		MaxQueues:             limit("max_queues"),
		MaxPartitionsPerQueue: limit("max_partitions_per_queue"),
		MaxParkedPops:         limit("max_parked_pops"),
		MaxPayloadBytes:       limit("max_payload_bytes"),
		MaxBatchItems:         limit("max_batch_items"),
	}
}

func readRate(s *section, rateKey, burstKey string) identity.Rate {
	perSecond := s.rate(rateKey)
	if s.has(burstKey) && !s.has(rateKey) {
		s.fail(burstKey, "limits nothing without %s", rateKey)
	}
	return identity.Rate{PerSecond: perSecond, Burst: s.integer(burstKey, int64(math.Ceil(2*perSecond)), 1, 1e12)}
}

func (e *entries) readTenant(s *section) {
	s.require("id", "plan")
	tenant := &identity.Tenant{
		Name:   claimName(s, e.tenantNames),
		Status: identity.Status(s.choice("status", string(identity.Active), string(identity.PushBlocked), string(identity.Suspended))),
	}
	if text := s.text("id", ""); text != "" {
		id, err := uuid.Parse(text)
		if err != nil {
			s.fail("id", "%q: want a UUID such as 3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11", text)
		} else {
			// Two tenants with one id would share their queues on the broker.
			tenant.ID = id.String()
			e.tenantIDs.claim(s, "id", tenant.ID, "the id")
		}
	}
	plan := s.text("plan", "")
	if tenant.Plan = e.plans[plan]; tenant.Plan == nil && plan != "" {
		s.fail("plan", "there is no plan %q", plan)
	}
	e.tenants[tenant.Name] = tenant
	e.Tenants = append(e.Tenants, tenant)
}

func (e *entries) readKey(s *section) {
	s.require("sha256", "scopes")
	key := &identity.Key{
		Principal: identity.Principal{
			Kind:   identity.KindKey,
			Name:   claimName(s, e.keyNames),
			Scopes: s.list("scopes", "produce", "consume", "admin", "read", ScopeOperator),
		},
		SHA256:  readKeyHash(s),
		Expires: s.moment("expires"),
	}
	e.keyHashes.claim(s, "sha256", key.SHA256, "the same key")

	tenant := s.text("tenant", "")
	key.Tenant = e.tenants[tenant]
	switch operator := slices.Contains(key.Scopes, ScopeOperator); {
	case operator && s.has("tenant"):
		s.fail("tenant", "a key with the scope operator belongs to no tenant")
	case !operator && !s.has("tenant"):
		s.fail("tenant", "is missing: only a key with the scope operator has none")
	case key.Tenant == nil && tenant != "":
		s.fail("tenant", "there is no tenant %q", tenant)
	}
	e.Keys = append(e.Keys, key)
}

// hashOfNothing is what a script gets from hashing a variable that is not set.
const hashOfNothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

// readKeyHash does not quote the value, which may be the key itself.
func readKeyHash(s *section) (digest [sha256.Size]byte) {
	text := s.text("sha256", "")
	switch decoded, err := hex.DecodeString(text); {
	case text == "":
	case err != nil || len(decoded) != sha256.Size:
		s.fail("sha256", "want the 64 hex digits of the key's SHA-256, not the key itself")
	case strings.EqualFold(text, hashOfNothing):
		s.fail("sha256", "is the hash of an empty key")
	default:
		copy(digest[:], decoded)
	}
	return digest
}
