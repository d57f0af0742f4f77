package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/domain/source"
)

// Case is a request with the answer that it should get from Rego and grants together.
type Case struct {
	Name     string
	Position source.Position
	Request  Request
	Allow    bool
	// Status is 0, and Reason "", where any will do.
	Status int
	Reason string
	// Shows and Hides are rows of a list.
	Shows, Hides []string
}

// Check returns why the policy does not answer as a case expects, or nil.
func (p *Policy) Check(c *Case) error {
	request := c.Request
	request.Objects = slices.Concat(request.Objects, c.Shows, c.Hides)
	e, err := p.Explain(request, &Known{})
	if err != nil {
		return err
	}
	if len(c.Shows)+len(c.Hides) > 0 && e.Allow && len(e.Lists) == 0 {
		return fmt.Errorf("shows and hides are for a list, which %s %s is not", e.Method, e.Path)
	}
	allow, grounds := e.Allow, e.Grounds
	if i := slices.IndexFunc(e.Objects, func(o ObjectVerdict) bool { return !o.Allow }); allow && i >= 0 {
		allow, grounds = false, e.Objects[i].Grounds // an entry of an import
	}
	words := map[bool]string{true: "allowed", false: "refused"}
	switch {
	case allow != c.Allow:
		return fmt.Errorf("want it %s, but it is %s: %s", words[c.Allow], words[allow], grounds)
	case c.Status != 0 && e.Status == 0:
		return fmt.Errorf("want status %d, but that is the broker's to give: leave status out", c.Status)
	case c.Status != 0 && c.Status != e.Status:
		return fmt.Errorf("want status %d, but it is %d: %s", c.Status, e.Status, grounds)
	case !strings.Contains(strings.Join(grounds.Reasons, "\n"), c.Reason):
		return fmt.Errorf("want the reason %q, but it is: %s", c.Reason, grounds)
	}
	return c.checkRows(e)
}

func (c *Case) checkRows(e *Explanation) error {
	for i, text := range slices.Concat(c.Shows, c.Hides) {
		object, _ := ParseObject(text) // Explain has read it.
		name := objectName(&object)
		var why *Grounds
		for _, hidden := range e.Lists[0].Why {
			if slices.Contains(hidden.Rows, name) || slices.Contains(hidden.Rows, name+" in "+vhostPrefix+c.Request.Vhost) {
				why = &hidden.Grounds
			}
		}
		if show := i < len(c.Shows); show && why != nil {
			return fmt.Errorf("want %s shown, but it is hidden: %s", name, why)
		} else if !show && why == nil {
			return fmt.Errorf("want %s hidden, but it is shown", name)
		}
	}
	return nil
}

// Title is the case's name, or else its request.
func (c *Case) Title() string {
	return cmp.Or(c.Name, c.Request.As+" "+c.Request.Method+" "+c.Request.Target)
}
