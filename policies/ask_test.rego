# METADATA
# description: Lets a test ask the policy with only the fields that matter to it.
package mqgate.ask_test

_blank := {
	"route": {"class": "", "method": "GET", "pattern": "/", "feature": ""},
	"principal": {"kind": "anonymous", "name": "", "tags": [], "scopes": [], "groups": [], "vhosts": [], "scoped": false},
	"operator_enabled": false,
	"vhost": "",
	"tenant": {"name": "", "plan": "", "features": [], "status": ""},
	"effects": [],
	"routing_key": "",
	"client_ip": "192.0.2.1",
}

# The team's own rules are replaced, so that adding one never breaks these tests.
decision(fields, objections) := result if {
	question := object.union(_blank, fields)
	result := data.mqgate.decision with input as question with data.mqgate.custom.deny as objections
}

# "allow", or the refusal.
outcome(fields) := _outcome(decision(fields, set()))

objected(fields) := _outcome(decision(fields, {"the team objects"}))

exposed(fields) := result if {
	question := object.union(_blank, fields)
	result := data.mqgate.exposed with input as question
}

_outcome(result) := "allow" if result.allow

_outcome(result) := result.refusal if not result.allow

test_an_unknown_surface_is_refused if outcome({"surface": "other"}) == "forbidden"
