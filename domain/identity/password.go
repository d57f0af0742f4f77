package identity

// Password is what a user's login is checked against: the password itself, or
// a hash of it.
type Password struct {
	plain string
}

// PlainPassword wraps a password that the configuration gives in the clear.
func PlainPassword(password string) Password { return Password{plain: password} }
