package mqgate.admin_test

import data.mqgate.ask_test as ask

_request(class, tag) := {"surface": "admin", "route": {"class": class}, "principal": {"kind": "admin", "tags": [tag]}}

test_each_class_needs_its_tag if {
	opened := {[class, tag] |
		some class in {"metrics", "enforce", "console"}
		some tag in {"monitoring", "auditor", "enforcer", "administrator"}
		ask.outcome(_request(class, tag)) == "allow"
	}

	opened == {["metrics", "monitoring"], ["metrics", "auditor"], ["enforce", "enforcer"], ["console", "auditor"]}
}

test_a_login_is_needed if ask.outcome({"surface": "admin", "route": {"class": "metrics"}}) == "unauthorized"

test_a_wrong_path_comes_before_the_login if {
	ask.exposed(_request("unknown_path", "auditor")) == false
	ask.outcome(_request("unknown_path", "auditor")) == "not_found"
}

test_an_objection_spares_the_call_that_carries_a_question if {
	ask.objected(_request("enforce", "enforcer")) == "allow"
	ask.objected(_request("console", "auditor")) == "forbidden"
}
