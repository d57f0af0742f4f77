package rules

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/util"

	"github.com/mqgate/mqgate/domain/source"
)

// parseData builds the `data` document as OPA does for a bundle: each file's
// content stands at the path of its folder.
func parseData(files map[string][]byte) (map[string]any, error) {
	data := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		at := source.Position{File: name}
		var value any
		if err := util.Unmarshal(files[name], &value); err != nil {
			return nil, at.Errorf("%w", err)
		}
		if folder := path.Dir(name); folder != "." {
			for _, key := range slices.Backward(strings.Split(folder, "/")) {
				value = map[string]any{key: value}
			}
		}
		object, ok := value.(map[string]any)
		if !ok {
			return nil, at.Errorf("the data file at the top of the folder must hold an object")
		}
		if key, merged := merge(data, object); !merged {
			return nil, at.Errorf("another data file also sets %q", key)
		}
	}
	return data, nil
}

func merge(into, from map[string]any) (conflict string, ok bool) {
	for key, value := range from {
		existing, taken := into[key]
		if !taken {
			into[key] = value
			continue
		}
		left, leftIsObject := existing.(map[string]any)
		right, rightIsObject := value.(map[string]any)
		if !leftIsObject || !rightIsObject {
			return key, false
		}
		if conflict, ok := merge(left, right); !ok {
			return key + "." + conflict, false
		}
	}
	return "", true
}
