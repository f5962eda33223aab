// Package console serves the web console: static files, which anyone may fetch. They
// hold no data, and call the same API with the same credentials as any other client.
//
// The files in site are served as they are written. Their policy lets a page load
// nothing from elsewhere, and makes it an error to turn a string into markup.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"caudal/internal/endpoint/web"
)

// Path is where the console is.
const Path = "/console"

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed site
var site embed.FS

// Package mime would ask the system, whose answer for a script is not always one that a browser takes.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

// Routes serve the console.
func Routes() web.Routes {
	toConsole := http.RedirectHandler(Path+"/", http.StatusFound)
	return web.Routes{"GET /{$}": toConsole, "GET " + Path: toConsole, "GET " + Path + "/{file...}": http.HandlerFunc(serveFile)}
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	if name == "" {
		name = "index.html"
	}
	data, err := site.ReadFile("site/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// A browser must not mix the modules of two versions.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
