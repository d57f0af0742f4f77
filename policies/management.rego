# METADATA
# description: The RabbitMQ management API. Its routes and classes are in routes/management.
package mqgate.management

import data.mqgate.answer
import data.mqgate.caller

# METADATA
# description: As in RabbitMQ, a wrong path or method is answered before the login.
exposed if not input.route.class in {"unknown_path", "wrong_method", "options"}

# METADATA
# description: The first that applies.
verdict := answer.refuse("object_not_found", "no such route") if {
	input.route.class == "unknown_path"
} else := answer.refuse("method_not_allowed", "the route does not take this method") if {
	input.route.class == "wrong_method"
} else := answer.permit("OPTIONS needs no login", "access_refused") if {
	input.route.class == "options"
} else := answer.refuse("unauthorized", "no valid login") if {
	caller.anonymous
} else := answer.refuse("not_management_user", "the user has no management tag") if {
	not _management_user
} else := answer.refuse("not_administrator", "the route is for administrators") if {
	input.route.class in {"definitions", "vhost_admin"}
	not caller.administrator
} else := answer.refuse("vhost_not_visible", "the user has no permission entry for the vhost") if {
	not _sees_vhost
} else := answer.refuse("no_entry", "using a vhost needs a permission entry for it") if {
	input.route.class in {"aliveness", "write"}
	input.principal.scoped
	not caller.has_entry
} else := answer.refuse("access_refused", "the user's pattern does not match the name") if {
	input.route.class == "write"
	input.resource.permitted == false
} else := answer.objection(_object_refusal) if {
	input.action # set whenever there is an object; reading the name would cost an evaluation a row
} else := objection if {
	objection := answer.objection("access_refused")
} else := object.union(answer.permit("the user's tag shows all totals", _object_refusal), {"unfiltered": true}) if {
	input.route.class == "overview"
	_sees_all_totals
} else := answer.permit("the user's tag opens the route", _object_refusal) if {
	input.route.class in {"overview", "read", "aliveness", "write", "definitions", "vhost_admin"}
}

_management_user if caller.administrator

_management_user if {
	some tag in input.principal.tags
	tag in {"management", "policymaker", "monitoring"}
}

_sees_vhost if input.vhost == ""

_sees_vhost if caller.administrator

_sees_vhost if not input.principal.scoped

_sees_vhost if caller.has_entry

_sees_all_totals if caller.administrator

_sees_all_totals if "monitoring" in input.principal.tags

# To a reader, a hidden object looks like a missing one.
default _object_refusal := "object_not_found"

_object_refusal := "access_refused" if input.route.class in {"write", "vhost_admin"}
