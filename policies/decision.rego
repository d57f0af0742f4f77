# METADATA
# description: What mqgate asks. Each question goes to the rules of its surface.
package mqgate

import data.mqgate.admin
import data.mqgate.gateway
import data.mqgate.management
import data.mqgate.wire

# METADATA
# description: >-
#   Asked before any login work. A request to a route that is not exposed is
#   decided as anonymous, whatever credential it carries.
# scope: document
# entrypoint: true
default exposed := false

exposed if {
	input.surface == "management"
	management.exposed
}

exposed if {
	input.surface == "gateway"
	gateway.exposed
}

exposed if {
	input.surface == "admin"
	admin.exposed
}

exposed if input.surface == "wire"

# METADATA
# description: >-
#   Asked for each request, each object that it names and each row of a list.
#   Where there is an object, grants.csv must allow it too.
# scope: document
# entrypoint: true
default decision := {"allow": false, "refusal": "forbidden", "reasons": {"no rule allows this"}}

decision := management.verdict if input.surface == "management"

decision := gateway.verdict if input.surface == "gateway"

decision := admin.verdict if input.surface == "admin"

decision := wire.verdict if input.surface == "wire"
