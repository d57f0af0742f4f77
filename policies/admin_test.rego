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

test_a_missing_tag_forbids if ask.outcome(_request("console", "monitoring")) == "forbidden"

test_a_wrong_path_or_method_comes_before_the_login if {
	ask.exposed(_request("console", "auditor"))
	every class, refusal in {"unknown_path": "not_found", "wrong_method": "method_not_allowed"} {
		ask.exposed(_request(class, "auditor")) == false
		ask.outcome(_request(class, "auditor")) == refusal
	}
}

test_an_objection_spares_the_call_that_carries_a_question if {
	ask.objected(_request("enforce", "enforcer")) == "allow"
	ask.objected(_request("console", "auditor")) == "forbidden"
}
