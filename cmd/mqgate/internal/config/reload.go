package config

import (
	"slices"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
)

// Reload is [Load] for a server that runs on c. It also refuses a file that is
// only the beginning of what it was, if that lifts a restriction: a full disk or
// a broken copy leaves such a file.
func (c *Config) Reload() (*Config, error) {
	return (&loader{previous: c.Sources.texts}).load(c.Path)
}

// restrictions are the settings that allow more when they are left out.
var restrictions = []string{
	"policy_dir", "tls", "algorithms", "permissions", "status", "expires",
	"requests_per_second", "request_burst", "messages_per_second", "message_burst", "monthly_messages",
	"max_queues", "max_partitions_per_queue", "max_parked_pops", "max_payload_bytes", "max_batch_items",
}

func (l *loader) checkNotCutShort(f *file, text string) {
	previous := l.previous[f.path].Reveal()
	if len(text) == len(previous) || !strings.HasPrefix(previous, text) {
		return
	}
	whole, err := document.Parse(f.name, []byte(previous))
	if err != nil {
		l.fail(err)
	} else if lost := lostRestriction(whole.Root, f.document.Root); lost != nil {
		l.fail(f.at(lost).Errorf("the file now ends before this line, as if it was cut short, and so allows more; " +
			"if that is meant, add a comment at its end"))
	}
}

// lostRestriction walks a tree beside that of its file's beginning, whose values
// are in the same order. An entry that is gone as a whole allows nothing.
func lostRestriction(whole, beginning *document.Value) *document.Value {
	for i, item := range whole.Items {
		if i < len(beginning.Items) {
			if lost := lostRestriction(item, beginning.Items[i]); lost != nil {
				return lost
			}
		} else if slices.Contains(restrictions, item.Key) || wildcardTakesOver(beginning) {
			return item
		}
	}
	return nil
}

// wildcardTakesOver reports whether a list of permission entries has one for
// every vhost, which would take over from those that are gone.
func wildcardTakesOver(list *document.Value) bool {
	return list.Key == "permissions" && slices.ContainsFunc(list.Items, func(entry *document.Value) bool {
		vhost := entry.Get("vhost")
		return vhost != nil && vhost.Text == ""
	})
}
