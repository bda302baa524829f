package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed assets
var assetFS embed.FS

// mediaTypes replaces package mime, which on some Windows machines maps .js to text/plain. Browsers do not run such a script.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8",
	".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml", ".txt": "text/plain; charset=utf-8",
}

type asset struct {
	content         []byte
	mediaType, etag string
}

// assetMap holds the embedded files by file name.
type assetMap map[string]asset

// loadAssets ignores errors, since reading a directory or file that is embedded cannot fail.
func loadAssets() assetMap {
	assets := assetMap{}
	entries, _ := assetFS.ReadDir("assets")
	for _, entry := range entries {
		content, _ := assetFS.ReadFile("assets/" + entry.Name())
		assets[entry.Name()] = asset{content, mediaTypes[path.Ext(entry.Name())], fmt.Sprintf(`"%x"`, sha256.Sum256(content))}
	}
	return assets
}

// servePage serves index.html. Its links are relative, so a path without a trailing slash is redirected.
func (a assetMap) servePage(w http.ResponseWriter, r *http.Request) {
	requestPath, _, _ := strings.Cut(r.RequestURI, "?") // unlike URL.Path, not shortened by http.StripPrefix
	switch {
	case requestPath == "" || strings.HasSuffix(requestPath, "/"):
		a["index.html"].ServeHTTP(w, r)
	case path.Ext(requestPath) != "" && !strings.Contains(r.Header.Get("Accept"), "text/html"):
		http.NotFound(w, r)
	default:
		// http.Redirect would make the location absolute, which is wrong behind a proxy that strips a prefix.
		w.Header().Set("Location", "./"+path.Base(requestPath)+"/")
		w.WriteHeader(http.StatusFound)
	}
}

func (a asset) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "method "+r.Method+" is not allowed; the API is under api/v1/", http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Content-Type", a.mediaType)
	w.Header().Set("ETag", a.etag)
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(a.content))
}
