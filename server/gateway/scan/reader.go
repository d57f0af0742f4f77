package scan

// Reader walks any JSON text without allocating. Its first failure sticks and
// ends every loop, so a caller checks once, with [Reader.Finish]. In its
// methods, what is the name of the value for the text of an error.
type Reader struct{ cursor cursor }

// Start begins a text, which the reader's results may point into.
func (r *Reader) Start(text []byte) { r.cursor.start(text) }

// Finish returns the first failure, or one for anything that is left unread.
func (r *Reader) Finish() error { return r.cursor.finish() }

// Failf fails at the present place.
func (r *Reader) Failf(format string, args ...any) { r.cursor.failf(format, args...) }

// Object enters an object, whose values the caller reads while [Reader.Member] is true.
func (r *Reader) Object(what string) { r.cursor.object(what) }

// Member moves to the next value of an object and stores its decoded key.
func (r *Reader) Member(key *[]byte) bool { return r.cursor.member(key) }

// Array enters an array, whose values the caller reads while [Reader.Element] is true.
func (r *Reader) Array(what string) { r.cursor.array(what) }

// Element moves to the next value of an array.
func (r *Reader) Element() bool { return r.cursor.element() }

// Text reads a string. The result is valid until the next start.
func (r *Reader) Text(what string) []byte { return r.cursor.str(what) }

// Null passes over the next value if it is null.
func (r *Reader) Null() bool { return r.cursor.null() }

// Skip passes over the next value, which may nest [MaxDepth] deep.
func (r *Reader) Skip() { r.cursor.skip() }
