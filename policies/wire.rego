# METADATA
# description: What RabbitMQ asks about its AMQP clients. The questions are in routes/wire.
package mqgate.wire

import data.mqgate.answer
import data.mqgate.caller

# METADATA
# description: The first that applies.
verdict := answer.refuse("unauthorized", "no valid login") if {
	input.principal.kind != "user"
} else := answer.refuse("forbidden", "the user has no permission entry for the vhost") if {
	input.route.class != "login"
	not caller.has_entry
} else := answer.refuse("forbidden", "the user's pattern does not match the name") if {
	input.resource.permitted == false
} else := objection if {
	objection := answer.objection("forbidden")
} else := answer.permit("the user's permissions allow it", "forbidden") if {
	input.route.class in {"login", "vhost", "resource", "topic"}
}
