# METADATA
# description: What a caller counts as.
package mqgate.caller

# METADATA
# description: The scopes that a gateway token's `role` claim stands for.
role_scopes := {
	"admin": ["admin", "consume", "produce", "read"],
	"producer": ["produce", "read"],
	"consumer": ["consume", "read"],
	"viewer": ["read"],
}

# METADATA
# description: The caller gave no credential, or one that failed.
anonymous if input.principal.kind == "anonymous"

# METADATA
# description: Who counts as administrator of the broker.
# scope: document
administrator if "administrator" in input.principal.tags

administrator if _unnamed_login

# METADATA
# description: One of the caller's permission entries covers the vhost in question.
has_entry if {
	some vhost in input.principal.vhosts
	vhost in {input.vhost, ""}
}

# METADATA
# description: >-
#   The subjects of grants.csv that the caller holds here. mqgate reads "self"
#   as the caller's own name, such as user:alice, and adds the roles that `g`
#   lines lead to.
# scope: document
subjects contains "*"

subjects contains "self"

subjects contains concat(":", ["tag", tag]) if some tag in input.principal.tags

subjects contains concat(":", ["group", group]) if some group in input.principal.groups

subjects contains "tag:administrator" if administrator

subjects contains "member" if has_entry

subjects contains "member" if _unnamed_login

subjects contains "member" if in_tenant

# METADATA
# description: The caller is a key or token of a tenant. Only a tenant has a status.
in_tenant if input.tenant.status != ""

# Where the management listener has no users, whoever it lets in runs the broker.
_unnamed_login if {
	input.surface == "management"
	input.principal.kind in {"token", "open"}
}
