package analysis

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/input"
)

const (
	maxCaseFileBytes = 16 << 20
	maxCaseFaults    = 20
)

// ReadCases reads cases.yaml in a policy folder. A folder need not have one.
func ReadCases(folder fs.FS) (cases []*Case, err error) {
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		at, name := source.Position{File: entry.Name()}, strings.ToLower(entry.Name())
		if name != "cases.yaml" && name != "cases.yml" {
			continue
		}
		if info, err := fs.Stat(folder, at.File); err == nil && (info.Size() > maxCaseFileBytes || !info.Mode().IsRegular()) {
			return nil, at.Errorf("want a plain file of at most %d MiB", maxCaseFileBytes>>20)
		}
		content, err := fs.ReadFile(folder, at.File)
		if err != nil {
			return nil, err
		}
		more, err := ParseCases(at.File, content)
		if err != nil {
			return nil, err
		}
		cases = append(cases, more...)
	}
	return cases, nil
}

// ParseCases reads a file of cases. Each fault in the error is a [source.Error].
func ParseCases(file string, content []byte) (cases []*Case, err error) {
	at := source.Position{File: file}
	text, err := source.Text(content)
	if err != nil {
		return nil, at.Errorf("%w", err)
	}
	var faults []error
	for decoder := yaml.NewDecoder(strings.NewReader(string(text))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return cases, errors.Join(faults[:min(len(faults), maxCaseFaults)]...)
		} else if err != nil {
			message := strings.TrimPrefix(err.Error(), "yaml: ")
			if _, err := fmt.Sscanf(message, "line %d:", &at.Line); err == nil {
				_, message, _ = strings.Cut(message, ": ")
			}
			if strings.Contains(message, "cannot start any token") {
				message += ": indent with spaces, not tabs, and quote a value that starts with a sign such as ` or @"
			}
			return nil, at.Errorf("%s", message)
		}
		top := document.Content[0]
		if top.Tag == "!!null" {
			continue
		}
		if len(top.Content) != 2 || top.Kind != yaml.MappingNode || !strings.EqualFold(top.Content[0].Value, "cases") ||
			top.Content[1].Kind != yaml.SequenceNode && top.Content[1].Tag != "!!null" {
			return nil, source.Position{File: file, Line: top.Line}.Errorf(`want "cases:" and under it a list, each case starting with "- "`)
		}
		for _, node := range top.Content[1].Content {
			c := &Case{Position: source.Position{File: file, Line: node.Line}}
			if err := c.read(node); err != nil {
				faults = append(faults, err)
			}
			cases = append(cases, c)
		}
	}
}

func (c *Case) read(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return c.Position.Errorf("want a case with as, request and expect")
	}
	fields, given := c.fields(), map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		at, key, value := source.Position{File: c.Position.File, Line: node.Content[i].Line}, strings.ToLower(node.Content[i].Value), node.Content[i+1]
		if value.Alias != nil {
			value = value.Alias
		}
		switch set := fields[key]; {
		case set == nil:
			return at.Errorf("unknown field %q: want one of %s", node.Content[i].Value, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		case given[key]:
			return at.Errorf("%s is given twice: does a new case lack its \"- \"?", key)
		default:
			if err := set(value); err != nil {
				return at.Errorf("%s: %w", key, err)
			}
		}
		given[key] = true
	}
	for _, key := range []string{"as", "request", "expect"} {
		if !given[key] {
			return c.Position.Errorf("the case lacks %s", key)
		}
	}
	if !c.Allow && len(c.Shows)+len(c.Hides) > 0 {
		return c.Position.Errorf("a refused list has no rows: expect allow, or leave shows and hides out")
	}
	return nil
}

type setter func(*yaml.Node) error

func (c *Case) fields() map[string]setter {
	r := &c.Request
	return map[string]setter{
		"name": text(&c.Name), "as": text(&r.As), "role": text(&r.Role), "tenant": text(&r.Tenant),
		"in":   scalar(func(value string) error { r.Vhost = strings.TrimPrefix(value, vhostPrefix); return nil }),
		"tags": list(&r.Tags), "scopes": list(&r.Scopes), "groups": list(&r.Groups), "objects": list(&r.Objects),
		"shows": list(&c.Shows), "hides": list(&c.Hides), "reason": text(&c.Reason), "routing_key": text(&r.RoutingKey),
		"surface": scalar(func(value string) error { r.Surface = input.Surface(strings.ToLower(value)); return nil }),
		"request": scalar(c.setRequest), "expect": scalar(c.setExpectation),
		"status": scalar(func(value string) (err error) {
			if c.Status, err = strconv.Atoi(value); err != nil || c.Status < 100 || c.Status > 599 {
				return fmt.Errorf("%q: want an HTTP status such as 404", value)
			}
			return nil
		}),
		"ip": scalar(func(value string) (err error) {
			if r.ClientIP, err = netip.ParseAddr(value); err != nil {
				return fmt.Errorf("%q: want an address such as 10.0.0.7", value)
			}
			return nil
		}),
		"at": scalar(func(value string) (err error) {
			if r.Time, err = time.Parse(time.RFC3339, strings.Replace(value, " ", "T", 1)); err != nil {
				return fmt.Errorf("%q: want a time with its offset, such as 2030-01-31T18:00:00Z", value)
			}
			return nil
		}),
		"effects": func(node *yaml.Node) (err error) {
			var names []string
			if err = list(&names)(node); err == nil {
				r.Effects, err = input.ParseEffects(names)
			}
			return err
		},
	}
}

func (c *Case) setRequest(value string) error {
	words := strings.Fields(value)
	if len(words) != 2 {
		return fmt.Errorf("%q: want a method and a path, such as GET /api/queues, with %%20 for a space in it", value)
	}
	c.Request.Method, c.Request.Target = words[0], words[1]
	return nil
}

func (c *Case) setExpectation(value string) error {
	word := strings.ToLower(value)
	if c.Allow = word == "allow" || word == "allowed"; !c.Allow && !slices.Contains([]string{"deny", "denied", "refuse", "refused"}, word) {
		return fmt.Errorf("%q: want allow or deny", value)
	}
	return nil
}

func scalar(set func(string) error) setter {
	return func(node *yaml.Node) error {
		if node.Kind == yaml.ScalarNode && node.Value == "" {
			return errors.New("the value is missing")
		}
		if node.Kind != yaml.ScalarNode {
			return errors.New("want one value, with no space after a colon in it")
		}
		return set(node.Value)
	}
}

func text(into *string) setter {
	return scalar(func(value string) error { *into = value; return nil })
}

// list also takes one value for a list of one.
func list(into *[]string) setter {
	add := scalar(func(value string) error { *into = append(*into, value); return nil })
	return func(node *yaml.Node) error {
		if *into = []string{}; node.Kind != yaml.SequenceNode {
			if strings.Contains(node.Value, ",") {
				return fmt.Errorf("%q: want a list in brackets, as in [a, b]", node.Value)
			}
			return add(node)
		}
		for _, item := range node.Content {
			if err := add(item); err != nil {
				return err
			}
		}
		return nil
	}
}
