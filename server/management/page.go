package management

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
)

const (
	maxPageSize = 500
	// searchTimeout bounds a regular expression's work on all names together.
	searchTimeout = 2 * time.Second
)

type pageJSON struct {
	Filtered  int            `json:"filtered_count"`
	ItemCount int            `json:"item_count"`
	Items     jsontext.Value `json:"items"`
	Page      int            `json:"page"`
	PageCount int            `json:"page_count"`
	PageSize  int            `json:"page_size"`
	Total     int            `json:"total_count"`
}

func (h *handler) replyPage(rows [][]byte) {
	page, pageErr := strconv.Atoi(h.query("page"))
	size, sizeErr := strconv.Atoi(cmp.Or(h.query("page_size"), "100"))
	matching, searchErr := search(rows, h.query("name"), h.query("use_regex") == "true")
	if cmp.Or(pageErr, sizeErr, searchErr) != nil {
		h.fail(badRequest("Pagination parameters are invalid"))
		return
	}
	if page < 1 || size < 1 || size > maxPageSize {
		reason := fmt.Sprintf("Invalid pagination parameters: page number %d, page size %s", page, cmp.Or(h.query("page_size"), "undefined"))
		h.fail(failure{fasthttp.StatusBadRequest, "invalid_pagination_parameters", reason})
		return
	}
	pages := (len(matching) + size - 1) / size
	if page > max(pages, 1) {
		reason := fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", page, size, len(matching))
		h.fail(failure{fasthttp.StatusBadRequest, "page_out_of_range", reason})
		return
	}
	h.sort(matching)
	items := matching[(page-1)*size : min(page*size, len(matching))]
	h.answer(encode(pageJSON{
		Filtered: len(matching), ItemCount: len(items), Items: h.appendList(nil, items),
		Page: page, PageCount: pages, PageSize: size, Total: len(rows),
	}))
}

// search keeps the rows whose name holds a text or matches a pattern, in any letter case.
func search(rows [][]byte, wanted string, isPattern bool) (matching [][]byte, err error) {
	if wanted == "" {
		return rows, nil
	}
	lower := strings.ToLower(wanted)
	matches := func(name string) (bool, error) { return strings.Contains(strings.ToLower(name), lower), nil }
	if isPattern {
		pattern, err := identity.ParsePattern("(?i)" + wanted)
		if err != nil {
			return nil, err
		}
		matches = pattern.Matches
	}
	deadline := time.Now().Add(searchTimeout)
	for _, row := range rows {
		switch match, err := matches(field(topology.Value(row), "name").Plain()); {
		case err != nil || isPattern && time.Now().After(deadline):
			return nil, errors.New("the pattern takes too long")
		case match:
			matching = append(matching, row)
		}
	}
	return matching, nil
}
