# METADATA
# description: The tenant gateway to Queen MQ. Its routes and classes are in routes/gateway.
package mqgate.gateway

import data.mqgate.answer
import data.mqgate.caller

# METADATA
# description: Blocked routes never exist, and operator routes only while the switch is on.
# scope: document
exposed if not input.route.class in {"blocked", "operator"}

exposed if {
	input.route.class == "operator"
	input.operator_enabled
}

# METADATA
# description: The first that applies.
verdict := answer.refuse("route_blocked", "the route is not exposed") if {
	not exposed
} else := answer.refuse("route_blocked", "the route is for operators") if {
	input.route.class == "operator"
	not _operator
} else := answer.refuse("unauthorized", "no valid credential") if {
	caller.anonymous
} else := answer.refuse("forbidden", "the route is for tenants") if {
	input.route.class != "operator"
	not caller.in_tenant
} else := answer.refuse("cluster_suspended", "the tenant is suspended") if {
	input.tenant.status == "suspended"
} else := answer.refuse("feature_gated", "the plan lacks the route's feature") if {
	input.route.class == "gated"
	not input.route.feature in input.tenant.features
} else := answer.refuse("forbidden", "no scope opens the route") if {
	not _scope_opens_route
} else := answer.refuse("forbidden", "an ack needs the consume scope") if {
	"ack" in input.effects
	not "consume" in input.principal.scopes
} else := answer.refuse("forbidden", "publishing needs the produce scope") if {
	"publish" in input.effects
	not _may_publish
} else := answer.refuse("push_blocked", "the tenant may not store messages") if {
	"publish" in input.effects
	input.tenant.status == "push_blocked"
} else := objection if {
	objection := answer.objection("forbidden")
} else := answer.permit("a scope opens the route", "forbidden")

# Any one of the scopes opens the class.
_class_scopes := {
	"produce": {"produce"},
	"consume": {"consume"},
	"queue_admin": {"admin"},
	"read": {"read", "admin"},
	"gated": {"produce", "consume"},
	"operator": {"operator"},
}

_scope_opens_route if {
	some scope in input.principal.scopes
	scope in _class_scopes[input.route.class]
}

_operator if {
	"operator" in input.principal.scopes
	not caller.in_tenant
}

_may_publish if "produce" in input.principal.scopes

# Retrying a dead letter is a read route that publishes.
_may_publish if {
	input.route.class == "read"
	"admin" in input.principal.scopes
}
