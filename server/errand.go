package server

import "github.com/mqgate/mqgate/engine"

// RunErrand judges and records one of the many errands that a request carries.
// Call it from Serve. The error is that of the errand's Ask.
func (c *Call) RunErrand(errand *engine.Errand) error {
	c.Errand = errand
	defer func() { c.Errand = nil }()
	if err := c.pipeline.options.Gate.Run(c.State, &c.Question); err != nil {
		return err
	}
	if observer := c.pipeline.options.Observer; observer != nil {
		observer.Observe(c)
	}
	return nil
}
