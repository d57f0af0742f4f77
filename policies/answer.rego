# METADATA
# description: The shapes of a verdict, and the team's own objections.
package mqgate.answer

import data.mqgate.caller

# METADATA
# description: Refuses. The client gets the reply named by `refusal`; only the audit log gets the reason.
refuse(refusal, reason) := {"allow": false, "refusal": refusal, "reasons": {reason}}

# METADATA
# description: Allows, unless grants refuse the object; then the client gets `if_ungranted`.
permit(reason, if_ungranted) := {
	"allow": true,
	"reasons": {reason},
	"subjects": caller.subjects,
	"if_ungranted": if_ungranted,
}

# METADATA
# description: Refuses for the reasons that the team's `deny` rules give. Undefined if they give none.
objection(refusal) := {"allow": false, "refusal": refusal, "reasons": reasons} if {
	reasons := data.mqgate.custom.deny # regal ignore:external-reference
	count(reasons) > 0
}
