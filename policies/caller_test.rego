package mqgate.caller_test

import data.mqgate.ask_test as ask
import data.mqgate.caller

test_each_role_has_its_scopes if {
	caller.role_scopes.admin == ["admin", "consume", "produce", "read"]
	caller.role_scopes.producer == ["produce", "read"]
	caller.role_scopes.consumer == ["consume", "read"]
	caller.role_scopes.viewer == ["read"]
}

test_a_gateway_token_holds_its_groups_and_is_no_administrator if {
	request := {
		"surface": "gateway",
		"route": {"class": "read"},
		"principal": {"kind": "token", "scopes": ["read"], "groups": ["ops"]},
		"tenant": {"status": "active"},
	}

	ask.decision(request, set()).subjects == {"*", "self", "member", "group:ops"}
}
