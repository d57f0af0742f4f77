package mqgate.management_test

import data.mqgate.ask_test as ask

_alice := {"kind": "user", "name": "alice", "tags": ["management"], "vhosts": ["prod"], "scoped": true}

_root := object.union(_alice, {"tags": ["administrator"]})

_queue := {"action": "read", "resource": {"kind": "queue", "name": "orders", "permitted": false}}

_request(class, principal, vhost) := {
	"surface": "management",
	"route": {"class": class},
	"principal": principal,
	"vhost": vhost,
}

test_a_member_may_read_whatever_its_patterns if {
	ask.decision(object.union(_request("read", _alice, "prod"), _queue), set()) == {
		"allow": true,
		"reasons": {"the user's tag opens the route"},
		"subjects": {"*", "self", "member", "tag:management"},
		"if_ungranted": "object_not_found",
	}
}

test_wrong_paths_and_methods_come_before_the_login if {
	every class, want in {"unknown_path": "object_not_found", "wrong_method": "method_not_allowed", "options": "allow"} {
		ask.exposed(_request(class, {}, "")) == false
		ask.outcome(_request(class, {}, "")) == want
	}
}

test_every_route_needs_a_login_and_a_tag if {
	ask.exposed(_request("read", {}, ""))
	ask.outcome(_request("read", {}, "")) == "unauthorized"
	ask.outcome(_request("read", {"kind": "user", "tags": ["finance"]}, "")) == "not_management_user"
	ask.outcome(_request("read", {"kind": "user", "tags": ["policymaker"]}, "")) == "allow"
}

test_definitions_are_for_administrators if {
	ask.outcome(_request("definitions", _alice, "")) == "not_administrator"
	ask.outcome(_request("definitions", _root, "")) == "allow"
}

test_token_and_open_logins_are_administrators_and_members if {
	every kind in {"token", "open"} {
		result := ask.decision(_request("definitions", {"kind": kind}, "prod"), set())
		result.subjects == {"*", "self", "member", "tag:administrator"}
	}
}

test_entries_limit_the_vhosts_in_view if {
	ask.outcome(_request("read", _alice, "test")) == "vhost_not_visible"
	ask.outcome(_request("read", object.union(_alice, {"vhosts": []}), "prod")) == "vhost_not_visible"
	ask.outcome(_request("read", object.union(_alice, {"vhosts": [""]}), "test")) == "allow"
	ask.outcome(_request("read", _root, "test")) == "allow"
}

test_without_a_permissions_setting_all_vhosts_show_but_none_is_joined if {
	result := ask.decision(_request("read", {"kind": "user", "tags": ["management"]}, "prod"), set())
	result.subjects == {"*", "self", "tag:management"}
}

test_using_a_vhost_needs_an_entry_even_for_an_administrator if {
	ask.outcome(_request("aliveness", _root, "test")) == "no_entry"
	ask.outcome(_request("write", _root, "test")) == "no_entry"
	ask.outcome(_request("aliveness", _root, "prod")) == "allow"
	ask.outcome(_request("aliveness", {"kind": "user", "tags": ["management"]}, "test")) == "allow"
}

test_patterns_bind_writes_but_not_imports if {
	ask.outcome(object.union(_request("write", _root, "prod"), _queue)) == "access_refused"
	ask.outcome(object.union(_request("definitions", _root, "prod"), _queue)) == "allow"

	matching := object.union_n([_request("write", _root, "prod"), _queue, {"resource": {"permitted": true}}])
	ask.decision(matching, set()).if_ungranted == "access_refused"
}

test_an_objection_hides_an_object_and_refuses_a_request if {
	ask.objected(object.union(_request("read", _alice, "prod"), _queue)) == "object_not_found"
	ask.objected(_request("read", _alice, "prod")) == "access_refused"
}

test_vhosts_are_for_administrators_and_an_objection_refuses_their_deletion if {
	ask.outcome(_request("vhost_admin", _alice, "prod")) == "not_administrator"
	ask.outcome(object.union(_request("vhost_admin", _root, "test"), _queue)) == "allow"
	ask.objected(object.union(_request("vhost_admin", _root, "test"), _queue)) == "access_refused"
}

test_monitoring_widens_the_totals_and_no_list if {
	monitor := object.union(_alice, {"tags": ["monitoring"]})
	ask.decision(_request("overview", monitor, ""), set()).unfiltered
	ask.decision(_request("overview", _root, ""), set()).unfiltered
	not ask.decision(_request("read", monitor, ""), set()).unfiltered
	not ask.decision(_request("overview", _alice, ""), set()).unfiltered
	ask.outcome(_request("overview", _alice, "")) == "allow"
}

test_an_unknown_class_is_refused if ask.outcome(_request("new", _root, "")) == "forbidden"
