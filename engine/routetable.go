package engine

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/engine/input"
)

type routeTable struct {
	routes []*Route
	byPair map[[2]string][]*Route
}

type routeFile struct {
	SeenIn map[input.Kind]string `yaml:"seen_in"`
	Routes []routeRow            `yaml:"routes"`
}

type routeRow struct {
	Method   string       `yaml:"method"`
	Pattern  string       `yaml:"pattern"`
	Class    input.Class  `yaml:"class"`
	Feature  string       `yaml:"feature"`
	Endpoint string       `yaml:"endpoint"`
	Effects  []string     `yaml:"effects"`
	Objects  []ObjectRule `yaml:"objects"`
	Partial  bool         `yaml:"partial"`
	MustSee  bool         `yaml:"must_see"`
	API      string       `yaml:"api"`
}

func readRouteTables(files Files) (map[input.Surface]*routeTable, error) {
	tables := map[input.Surface]*routeTable{}
	var faults []error
	for _, surface := range input.Surfaces {
		var err error
		tables[surface], err = readRouteTable(files, surface)
		faults = append(faults, err)
	}
	return tables, errors.Join(faults...)
}

func readRouteTable(files Files, surface input.Surface) (*routeTable, error) {
	at := source.Position{File: "routes/" + string(surface) + "/data.yaml"}
	text, found := files[at.File]
	if !found {
		return nil, at.Errorf("the route table is missing")
	}
	var file routeFile
	var places struct{ Routes []yaml.Node }
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil {
		return nil, at.Errorf("%w", err)
	}
	if err := yaml.Unmarshal([]byte(text), &places); err != nil || len(places.Routes) != len(file.Routes) {
		return nil, at.Errorf("routes must be a list without empty rows")
	}

	table := &routeTable{byPair: map[[2]string][]*Route{}}
	for i, row := range file.Routes {
		at.Line = places.Routes[i].Line
		route, err := row.route(surface, at)
		if err != nil {
			return nil, at.Errorf("%w", err)
		}
		pair := [2]string{route.Method, route.Pattern}
		if same := table.byPair[pair]; len(same) > 0 && !route.IsCatchAll() {
			return nil, at.Errorf("%s %s is already on line %d", route.Method, route.Pattern, same[0].Position.Line)
		}
		table.byPair[pair] = append(table.byPair[pair], route)
		table.routes = append(table.routes, route)
	}
	return table, table.linkLists(file.SeenIn)
}

func (t *routeTable) linkLists(patterns map[input.Kind]string) error {
	lists := map[input.Kind]*Route{}
	for kind, pattern := range patterns {
		if rows := t.byPair[[2]string{"GET", pattern}]; len(rows) > 0 {
			lists[kind] = rows[0]
		}
	}
	for _, route := range t.routes {
		if route.seenIn = lists; route.MustSee && (lists[input.Queue] == nil || lists[input.Exchange] == nil) {
			return route.Position.Errorf("must_see needs seen_in to name a GET route for queue and for exchange")
		}
	}
	return nil
}

var (
	methodForm  = regexp.MustCompile(`^(\*|GET|POST|PUT|PATCH|DELETE|OPTIONS)$`)
	patternForm = regexp.MustCompile(`^((/[\w.~-]+|/\{\w+\})+|/|(/[\w.~-]+)*/?\*)$`)
)

func (row routeRow) route(surface input.Surface, at source.Position) (*Route, error) {
	switch {
	case !methodForm.MatchString(row.Method):
		return nil, fmt.Errorf("method %q: want GET, POST, PUT, PATCH, DELETE, OPTIONS or *", row.Method)
	case !patternForm.MatchString(row.Pattern):
		return nil, fmt.Errorf("pattern %q: want a path of words and {names}, or a prefix and *", row.Pattern)
	case row.Class == "":
		return nil, errors.New("the route has no class")
	case row.API != "" && row.API != "extended":
		return nil, fmt.Errorf("api %q: want extended, or leave it out", row.API)
	}
	effects, err := input.ParseEffects(row.Effects)
	if err != nil {
		return nil, err
	}
	route := &Route{
		Route:   input.Route{Class: row.Class, Method: row.Method, Pattern: row.Pattern, Feature: row.Feature},
		Surface: surface, Endpoint: row.Endpoint, Effects: effects, Objects: row.Objects,
		Partial: row.Partial, MustSee: row.MustSee, API: row.API, Position: at,
		segments: strings.Split(row.Pattern, "/")[1:],
	}
	for _, rule := range route.Objects {
		if err := rule.check(route); err != nil {
			return nil, err
		}
	}
	route.part = audit.NewPart(audit.Route{Surface: surface, Route: route.Route})
	return route, nil
}

func (rule ObjectRule) check(route *Route) error {
	switch {
	case !slices.Contains(identity.Actions, rule.Action):
		return fmt.Errorf("action %q: want read, write or configure", rule.Action)
	case rule.Kind != input.Queue && rule.Kind != input.Exchange:
		return fmt.Errorf("kind %q: want queue or exchange", rule.Kind)
	case !slices.Contains([]Origin{FromPath, FromQuery, FromBody, FromRows, FromEvery}, rule.From):
		return fmt.Errorf("from %q: want path, query, body, rows or every", rule.From)
	case rule.From == FromPath && !slices.Contains(route.segments, "{"+rule.Param+"}"):
		return fmt.Errorf("param %q is not in the pattern", rule.Param)
	case rule.From == FromQuery && rule.Param == "":
		return errors.New("an object from the query needs a param")
	}
	return nil
}
