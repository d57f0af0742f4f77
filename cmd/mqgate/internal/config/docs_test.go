package config

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const manual = "../../../../docs/configuration.md"

// documented lists the manual's settings by their dotted names, each with its default as TOML, or "".
func documented() map[string]string {
	heading, row := regexp.MustCompile(`\[([\w.]+)\]`), regexp.MustCompile("(?m)^\\| `(\\w+)`( 🔒)? \\| (?:`([^`]*)` \\|)?")
	settings := make(map[string]string)
	for part := range strings.SplitSeq(read(manual), "\n## ") {
		title, body, _ := strings.Cut(part, "\n")
		var prefixes []string
		for _, name := range heading.FindAllStringSubmatch(title, -1) {
			prefixes = append(prefixes, name[1]+".")
		}
		if title == "Top level" {
			prefixes = []string{""}
		}
		for _, prefix := range prefixes {
			for _, cells := range row.FindAllStringSubmatch(body, -1) {
				if settings[prefix+cells[1]] = cells[3]; cells[2] != "" {
					settings[prefix+cells[1]+"_env"], settings[prefix+cells[1]+"_file"] = "", ""
				}
			}
		}
	}
	return settings
}

func TestTheManualListsEverySetting(t *testing.T) {
	l := new(loader)
	must(l.load("testdata/full.toml"))
	listed, known := documented(), make(map[string]bool)
	for name, keys := range l.vocabulary {
		if strings.HasPrefix(name, "plans.") {
			name = "plans.NAME"
		}
		for _, key := range keys {
			known[strings.TrimPrefix(name+"."+key, ".")] = true
		}
	}
	for setting := range known {
		if _, found := listed[setting]; !found && l.vocabulary[setting] == nil && setting != "plans" {
			t.Errorf("the manual lacks %s", setting)
		}
	}
	for setting := range listed {
		if !known[setting] {
			t.Errorf("the manual has %s, which is no setting", setting)
		}
	}
}

func TestTheManualsDefaultsAreTrue(t *testing.T) {
	var spelledOut []string
	for setting, value := range documented() {
		if value != "" && !strings.HasPrefix(setting, "users.") && !strings.HasPrefix(setting, "tenants.") && !strings.Contains(setting, ".token.") {
			spelledOut = append(spelledOut, setting+" = "+value)
		}
	}
	if !slices.Contains(spelledOut, "grants = true") {
		t.Fatalf("the tables were not understood: %v", spelledOut)
	}
	got, want := must(loadText(strings.Join(spelledOut, "\n"), nil)), must(loadText("[log]", nil))
	sameDirectory := got.Directory.Version() == want.Directory.Version()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Config{}, "Directory", "Sources")); diff != "" || !sameDirectory {
		t.Errorf("same directory: %v\n%s", sameDirectory, diff)
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(read(manual), -1)
	if len(examples) == 0 {
		t.Fatal("no example")
	}
	for _, example := range examples {
		if _, err := loadText(example[1], nil); err != nil {
			t.Errorf("%s\n%v", example[1], err)
		}
	}
}
