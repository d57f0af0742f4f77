package audit

// Part is a piece of a record that many decisions share.
type Part[T Basis | Route | Caller | Verdict] struct {
	Value T
}

// NewPart encodes a value once, for any number of entries.
func NewPart[T Basis | Route | Caller | Verdict](value T) *Part[T] {
	return &Part[T]{Value: value}
}
