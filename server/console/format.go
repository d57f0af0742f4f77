package console

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/audit"
)

// visible quotes a name that holds what a page would hide, or would reorder it by.
func visible(value any) string {
	text := fmt.Sprint(value)
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

// sentence starts an error's text with a capital letter, unless it starts with a file's name.
func sentence(text string) string {
	first, length := utf8.DecodeRuneInString(text)
	if word, _, _ := strings.Cut(text, " "); strings.ContainsAny(word, "./") || length == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[length:]
}

// number writes an int or an int64 with commas.
func number(value any) string {
	if n, ok := value.(int); ok {
		value = int64(n)
	}
	return humanize.Comma(value.(int64))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// compact writes 12500 as 12.5k.
func compact(value float64) string {
	if value < 1000 {
		return humanize.FtoaWithDigits(value, 2)
	}
	return strings.ReplaceAll(humanize.SIWithDigits(value, 1, ""), " ", "")
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func limit(value int64) string {
	if value == identity.Unlimited {
		return "unlimited"
	}
	return number(value)
}

// All times are in UTC, as in the log, so that a shared page reads the same everywhere.

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) }

// clock leaves out today's date.
func clock(t time.Time) string {
	return strings.TrimPrefix(stamp(t), time.Now().UTC().Format(time.DateOnly+" "))
}

func ago(t time.Time) string { return humanize.Time(t) }

// short is enough of a hash to tell it from the others on a page.
func short(hash string) string { return hash[:min(len(hash), 8)] }

// sample is the first few of a list.
type sample struct {
	Shown []string
	More  int
}

func some(most int, list []string) sample {
	return sample{list[:min(most, len(list))], max(0, len(list)-most)}
}

func objectName(o *audit.Object) string {
	switch {
	case o.Kind == "":
		return "vhost:" + o.Vhost
	case o.Every:
		return string(o.Kind) + ":*"
	}
	return string(o.Kind) + ":" + o.Name
}

// objectsOf names what a record is about, in a few words.
func objectsOf(r *audit.Record) string {
	if object := r.MainObject(); object != nil && len(r.Objects) > 1 {
		return fmt.Sprintf("%s +%d", visible(objectName(object)), len(r.Objects)-1)
	} else if object != nil {
		return visible(objectName(object))
	}
	for _, list := range r.Lists {
		if list.Hidden > 0 {
			return fmt.Sprintf("%s: %s shown, %s hidden", list.Of, number(list.Shown), number(list.Hidden))
		}
	}
	return ""
}
