package mqgate.gateway_test

import data.mqgate.ask_test as ask

_anonymous(class) := {"surface": "gateway", "route": {"class": class}, "operator_enabled": true}

_operator(class) := object.union(_anonymous(class), {"principal": {"kind": "key", "scopes": ["operator"]}})

_key(class, scopes, more) := object.union_n([
	_anonymous(class),
	{"principal": {"kind": "key", "scopes": scopes}, "tenant": {"name": "acme", "status": "active"}},
	more,
])

test_a_key_is_a_member_of_its_tenant if {
	ask.decision(_key("produce", ["produce"], {}), set()) == {
		"allow": true,
		"reasons": {"a scope opens the route"},
		"subjects": {"*", "self", "member"},
		"if_ungranted": "forbidden",
	}
}

test_a_blocked_route_is_blocked_for_everybody if {
	ask.exposed(_anonymous("blocked")) == false
	ask.outcome(_operator("blocked")) == "route_blocked"
}

test_an_operator_route_needs_the_switch_and_an_operator if {
	switched_off := object.union(_operator("operator"), {"operator_enabled": false})
	ask.exposed(switched_off) == false
	ask.outcome(switched_off) == "route_blocked"
	ask.outcome(_anonymous("operator")) == "route_blocked"
	ask.outcome(_key("operator", ["admin", "operator"], {})) == "route_blocked"
	ask.outcome(_operator("operator")) == "allow"
}

test_tenant_routes_are_for_tenants if {
	ask.exposed(_anonymous("read"))
	ask.outcome(_anonymous("read")) == "unauthorized"
	ask.outcome(object.union(_operator("read"), {"principal": {"scopes": ["operator", "read"]}})) == "forbidden"
}

test_each_class_needs_its_scope if {
	opened := {[class, scope] |
		some class in {"produce", "consume", "queue_admin", "read"}
		some scope in {"produce", "consume", "admin", "read"}
		ask.outcome(_key(class, [scope], {})) == "allow"
	}

	opened == {
		["produce", "produce"],
		["consume", "consume"],
		["queue_admin", "admin"],
		["read", "read"],
		["read", "admin"],
	}
}

test_a_gated_route_needs_the_feature_and_a_scope_that_writes if {
	without := {"route": {"feature": "streams"}}
	ask.outcome(_key("gated", ["admin", "produce"], without)) == "feature_gated"

	featured := object.union(without, {"tenant": {"features": ["streams"]}})
	ask.outcome(_key("gated", ["read"], featured)) == "forbidden"
	ask.outcome(_key("gated", ["consume"], featured)) == "allow"
	ask.outcome(_key("gated", ["produce"], featured)) == "allow"
}

test_effects_need_their_own_scopes if {
	ask.outcome(_key("produce", ["produce"], {"effects": ["ack"]})) == "forbidden"
	ask.outcome(_key("produce", ["produce", "consume"], {"effects": ["ack"]})) == "allow"
	ask.outcome(_key("consume", ["consume", "admin"], {"effects": ["publish"]})) == "forbidden"
	ask.outcome(_key("read", ["read"], {"effects": ["publish"]})) == "forbidden"
	ask.outcome(_key("read", ["read", "produce"], {"effects": ["publish"]})) == "allow"
	ask.outcome(_key("read", ["admin"], {"effects": ["publish"]})) == "allow"
}

test_a_push_block_lets_consumers_drain if {
	blocked := {"tenant": {"status": "push_blocked"}}
	ask.outcome(_key("produce", ["produce"], object.union(blocked, {"effects": ["publish"]}))) == "push_blocked"
	ask.outcome(_key("consume", ["consume"], blocked)) == "allow"
}

test_a_suspended_tenant_gets_nothing if {
	ask.outcome(_key("read", ["read"], {"tenant": {"status": "suspended"}})) == "cluster_suspended"
}

test_an_objection_forbids if ask.objected(_key("read", ["read"], {})) == "forbidden"
