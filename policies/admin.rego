# METADATA
# description: The admin listener. Its routes and classes are in routes/admin.
package mqgate.admin

import data.mqgate.answer
import data.mqgate.caller

# METADATA
# description: A wrong path or method is answered before the login.
exposed if not input.route.class in {"unknown_path", "wrong_method"}

# METADATA
# description: The first that applies.
verdict := answer.refuse("not_found", "no such route") if {
	input.route.class == "unknown_path"
} else := answer.refuse("method_not_allowed", "the route does not take this method") if {
	input.route.class == "wrong_method"
} else := answer.refuse("unauthorized", "no valid login") if {
	caller.anonymous
} else := answer.refuse("forbidden", "no tag opens the route") if {
	not _tag_opens_route
} else := objection if {
	# The team's rules judge an enforcer's question, not the call that carries it.
	input.route.class != "enforce"
	objection := answer.objection("forbidden")
} else := answer.permit("a tag opens the route", "forbidden")

# Any one of the tags opens the class.
_class_tags := {
	"metrics": {"monitoring", "auditor"},
	"enforce": {"enforcer"},
	"console": {"auditor"},
}

_tag_opens_route if {
	some tag in input.principal.tags
	tag in _class_tags[input.route.class]
}
