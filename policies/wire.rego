# METADATA
# description: What RabbitMQ asks about its AMQP clients. The questions are in routes/wire.
package mqgate.wire

import data.mqgate.answer
import data.mqgate.caller

# METADATA
# description: The first that applies.
verdict := answer.refuse("unauthorized", "no valid login") if {
	input.principal.kind != "user"
} else := answer.permit("the password is right", "forbidden") if {
	# RabbitMQ tells the client's address only with its next question, about the
	# vhost. The team's rules start there, or one on addresses would fail every login.
	input.route.class == "login"
} else := answer.refuse("forbidden", "the user has no permission entry for the vhost") if {
	not caller.has_entry
} else := answer.refuse("forbidden", "the user's pattern does not match the name") if {
	input.resource.permitted == false
} else := objection if {
	objection := answer.objection("forbidden")
} else := answer.permit("the user's permissions allow it", "forbidden") if {
	input.route.class in {"vhost", "resource", "topic"}
}
