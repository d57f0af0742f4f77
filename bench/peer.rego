# METADATA
# description: mqgate's decision for the peers, which have no Casbin. Their grants come indexed by key.
package peer

# METADATA
# entrypoint: true
allow if {
	data.mqgate.decision.allow
	_granted
}

_granted if not input.resource

# The shipped grants allow a member everything, so only denials are left to find.
_granted if {
	input.resource
	not _denied
}

_denied if {
	some line in data.grants[input.principal.name]
	line.effect == "deny"
	line.action in {"*", input.action}
	line.scope == concat(":", ["tenant", input.tenant.name])
	glob.match(line.object, null, concat(":", ["queue", input.resource.name]))
}
