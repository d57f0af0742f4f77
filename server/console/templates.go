package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
)

//go:embed all:templates assets
var embedded embed.FS

// templates are by the name of their file. Each is a copy of the layout with its own content.
type templates map[string]*template.Template

func parseTemplates(assets assets) templates {
	layout := template.Must(template.New("_layout.html").Funcs(template.FuncMap{
		"asset": assets.link, "link": link, "relink": relink, "escape": url.PathEscape, "join": strings.Join,
		"text": visible, "sentence": sentence, "number": number, "count": count, "size": size, "limit": limit,
		"stamp": stamp, "clock": clock, "ago": ago, "short": short, "list": func(items ...any) []any { return items },
		"sourceLink": sourceLink, "objectsOf": objectsOf, "some": some,
	}).ParseFS(embedded, "templates/_*.html"))
	pages := templates{}
	files, _ := fs.Glob(embedded, "templates/[a-z]*.html") // The pattern is sound.
	for _, file := range files {
		pages[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(embedded, file))
	}
	return pages
}

type asset struct {
	contentType, version string
	content              []byte
}

// assets are by name.
type assets map[string]asset

func loadAssets() assets {
	all := assets{}
	for name, contentType := range map[string]string{
		"console.css": "text/css; charset=utf-8", "console.js": "text/javascript; charset=utf-8", "icon.svg": "image/svg+xml",
	} {
		content, err := embedded.ReadFile("assets/" + name)
		if err != nil {
			panic(err)
		}
		all[name] = asset{contentType, fmt.Sprintf("%.6x", sha256.Sum256(content)), content}
	}
	return all
}

// link changes with the content, so a browser asks for each file only once.
func (a assets) link(name string) string { return link("assets/"+name, "v", a[name].version) }

func (a assets) serve(call *server.Call) {
	file, found := a[call.Param("file")]
	if !found {
		admin.WriteError(call.HTTP, fasthttp.StatusNotFound, "not_found", "the console has no such file")
		return
	}
	secure(call)
	call.HTTP.Response.Header.Set(fasthttp.HeaderCacheControl, "private, max-age=31536000, immutable")
	call.HTTP.SetContentType(file.contentType)
	call.HTTP.SetBody(file.content)
}
