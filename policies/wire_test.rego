package mqgate.wire_test

import data.mqgate.ask_test as ask

_question(class, vhost, more) := object.union(
	{
		"surface": "wire",
		"route": {"class": class},
		"principal": {"kind": "user", "tags": ["administrator"], "vhosts": ["prod"], "scoped": true},
		"vhost": vhost,
	},
	more,
)

_queue(permitted) := {"action": "read", "resource": {"kind": "queue", "name": "orders", "permitted": permitted}}

test_only_users_log_in if {
	ask.exposed(_question("login", "", {}))
	ask.outcome(_question("login", "", {})) == "allow"
	ask.outcome(_question("login", "", {"principal": {"kind": "anonymous"}})) == "unauthorized"
}

test_a_vhost_needs_an_entry_even_for_an_administrator if {
	ask.outcome(_question("vhost", "prod", {})) == "allow"
	ask.outcome(_question("vhost", "test", {})) == "forbidden"
}

test_patterns_bind if {
	every class in {"resource", "topic"} {
		ask.decision(_question(class, "prod", _queue(true)), set()).if_ungranted == "forbidden"
		ask.outcome(_question(class, "prod", _queue(false))) == "forbidden"
	}
}

test_an_unknown_class_is_refused if ask.outcome(_question("new", "prod", {})) == "forbidden"

test_an_objection_forbids if ask.objected(_question("resource", "prod", _queue(true))) == "forbidden"

test_objections_start_at_the_vhost if {
	ask.objected(_question("login", "", {})) == "allow"
	ask.objected(_question("vhost", "prod", {})) == "forbidden"
}
